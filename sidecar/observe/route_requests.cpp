#include "observe/route_requests.hpp"

namespace stillalive {

void RouteRequests::ask(const Ask& ask, const std::optional<Url>& url, const Headers& headers,
                        bool only_passes_overtake, Time now) {
  for (const Time asked : ask.leave) {
    log_.leave(asked);
    calls_.at(asked).leave();
  }
  if (ask.drop) {
    log_.drop(*ask.drop);
    close_ended();
  }
  if (!ask.now || log_.has(now)) return;
  log_.add({.asked = now, .stays_open = ask.stays_open});
  Request request{.url = *url,
                  .headers = headers,
                  .deadline = ask.stays_open ? std::nullopt : std::optional(ask.timeout)};
  request.on_read = [this, now](const ReadProgress& progress) {
    if (progress.is_read) log_.note_read(now);
    hooks_.on_read(now, progress);
  };
  calls_.try_emplace(now, network_, std::move(request), [this, now, only_passes_overtake](Outcome outcome) {
    finish(now, std::move(outcome), only_passes_overtake);
  });
  counts_.in_flight = in_flight();
}

void RouteRequests::finish(Time asked, Outcome outcome, bool only_passes_overtake) {
  const auto answer = log_.end(asked, outcome.answer, only_passes_overtake);
  if (answer) {
    calls_.erase(asked);
    ++counts_.results.at(static_cast<size_t>(answer->kind));
    counts_.durations.add(outcome.answer.took);
    outcome.answer = *answer;
  }
  close_ended();
  if (answer) hooks_.on_answer(outcome);
  hooks_.on_end();
}

// Closes the connections of the requests that have left the log, and counts them as abandoned.
void RouteRequests::close_ended() {
  counts_.results.back() +=
      std::erase_if(calls_, [this](const auto& entry) { return !log_.has(entry.first); });
  counts_.in_flight = in_flight();
}

void RouteRequests::note_new_listener() {
  log_.note_new_listener();
  close_ended();
}

void RouteRequests::abandon_all() {
  log_ = {};
  close_ended();
}

std::optional<uint16_t> RouteRequests::oldest_port() const {
  return calls_.empty() ? std::nullopt : std::optional(calls_.begin()->second.local_port());
}

std::optional<uint16_t> RouteRequests::youngest_port() const {
  return calls_.empty() ? std::nullopt : std::optional(calls_.rbegin()->second.local_port());
}

}  // namespace stillalive

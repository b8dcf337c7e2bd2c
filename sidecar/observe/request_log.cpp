#include "observe/request_log.hpp"

namespace stillalive {

void RequestLog::leave(Time asked) {
  find(asked)->is_left = true;
  find(asked)->stays_open = false;
}

void RequestLog::note_read(Time asked) {
  find(asked)->is_read = true;
  last_read_ = std::max(last_read_, asked);
}

void RequestLog::drop(Time asked) {
  if (!find(asked)->is_outdated) unanswered_since_ = std::min(unanswered_since_.value_or(asked), asked);
  open_.erase(find(asked));
}

std::optional<Answer> RequestLog::end(Time asked, Answer answer, bool only_passes_overtake) {
  const auto request = find(asked);
  const bool passes = answer.kind == Answer::Kind::pass;
  was_undelivered_ = !answer.is_from_app();
  if (!passes && (request->is_left || answer.is_overload)) {
    last_took_ = std::max(last_took_.value_or(0s), answer.took);
  } else {
    last_took_ = answer.is_from_app() ? std::optional(answer.took) : std::nullopt;
  }
  // A failure after a half-close may be caused by it: Go cancels the handler and sends 500, and Node closes.
  if (request->is_left && !passes && !answer.is_discarded) {
    drop(asked);
    return std::nullopt;
  }
  if (request->is_outdated && !passes) answer = {Answer::Kind::replaced, "its listener was replaced"};
  const bool overtakes = passes || (answer.is_from_app() && !only_passes_overtake);
  open_.erase(overtakes ? open_.begin() : request, request + 1);
  if (answer.kind != Answer::Kind::unasked) unanswered_since_.reset();
  return answer;
}

// Keeps requests that have not timed out, so that a route can pass even if its listener is replaced often.
void RequestLog::note_new_listener() {
  std::erase_if(open_, [](const Request& request) { return request.is_left; });
  for (Request& request : open_) request.is_outdated = true;
  unanswered_since_.reset();
  last_took_.reset();
  ask_again_soon();
}

std::optional<Duration> RequestLog::waited(Time now) const {
  if (open_.empty() && !unanswered_since_) return std::nullopt;
  return now - std::min(unanswered_since_.value_or(now), open_.empty() ? now : open_.front().asked);
}

std::optional<Duration> RequestLog::latency(Time now) const {
  return last_took_ && !open_.empty() ? std::max(*last_took_, now - open_.front().asked) : last_took_;
}

Duration RequestLog::unread_for(Time now) const {
  const auto oldest = std::ranges::upper_bound(open_, last_read_, {}, &Request::asked);
  return oldest == open_.end() ? 0s : now - oldest->asked;
}

}  // namespace stillalive

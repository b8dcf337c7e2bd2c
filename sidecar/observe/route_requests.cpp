#include "observe/route_requests.hpp"

namespace stillalive {

void RouteRequests::ask(const Request& request, std::optional<size_t> in_place_of, bool patient, Time now) {
  if (in_place_of) pending_.erase(std::next(pending_.begin(), static_cast<ptrdiff_t>(*in_place_of)));
  log_.last_asked = now;
  const auto added = pending_.emplace(pending_.end(), counts_);
  added->call.emplace(network_, request,
                      [this, added, patient](const Outcome& outcome) { finish(added, outcome, patient); });
}

void RouteRequests::finish(std::list<Pending>::iterator request, const Outcome& outcome, bool patient) {
  const Answer::Kind kind = outcome.answer.kind;
  request->result = static_cast<size_t>(kind);
  counts_.durations.add(outcome.answer.took);
  log_.last_answered = Clock::now();
  log_.last_kind = kind;
  // Those that it overtook are lost, and must not keep the app late. But a front end's quick error says
  // nothing of a request that it has passed on.
  const bool overtakes = patient ? kind == Answer::Kind::pass : kind != Answer::Kind::unasked;
  pending_.erase(overtakes ? pending_.begin() : request, std::next(request));
  on_answer_(outcome);
}

void RouteRequests::abandon_all() {
  pending_.clear();
  log_ = {};
}

RequestLog RouteRequests::log() const {
  RequestLog log = log_;
  for (const Pending& request : pending_) log.open.push_back(request.call->began());
  return log;
}

std::optional<uint16_t> RouteRequests::oldest_port() const {
  return pending_.empty() ? std::nullopt : std::optional(pending_.front().call->local_port());
}

std::optional<uint16_t> RouteRequests::youngest_port() const {
  return pending_.empty() ? std::nullopt : std::optional(pending_.back().call->local_port());
}

}  // namespace stillalive

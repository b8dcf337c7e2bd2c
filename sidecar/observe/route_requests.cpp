#include "observe/route_requests.hpp"

namespace stillalive {

void RouteRequests::ask(const Request& request, std::optional<size_t> in_place_of) {
  if (in_place_of) pending_.erase(std::next(pending_.begin(), static_cast<ptrdiff_t>(*in_place_of)));
  const auto added = pending_.emplace(pending_.end(), counts_);
  added->call.emplace(network_, request,
                      [this, added](Outcome outcome) { finish(added, std::move(outcome.answer)); });
}

void RouteRequests::finish(std::list<Pending>::iterator request, Answer answer) {
  request->result = static_cast<size_t>(answer.kind);
  counts_.durations.add(answer.took);
  log_.last_answered = Clock::now();
  log_.last_kind = answer.kind;
  // Those that it overtook are lost, and must not keep the app late.
  pending_.erase(answer.kind == Answer::Kind::unasked ? request : pending_.begin(), std::next(request));
  on_answer_(std::move(answer));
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

std::vector<uint16_t> RouteRequests::late_ports(Duration patience, Time now) const {
  std::vector<uint16_t> ports;
  for (const Pending& request : pending_) {
    if (now - request.call->began() >= patience) ports.push_back(request.call->local_port());
  }
  return ports;
}

}  // namespace stillalive

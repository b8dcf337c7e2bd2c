#include "observe/health_requests.hpp"

namespace stillalive {
namespace {

constexpr size_t most_pending = 3;  // each holds a place in the app's accept queue, even once closed

}  // namespace

void HealthRequests::ask(const Request& request, Duration patience, std::optional<Duration> lost_after,
                         Time now) {
  if (!pending_.empty()) {
    const Duration age = now - pending_.back().call->began();
    if (age < patience) return;
    if (pending_.size() == most_pending) {
      if (!lost_after || age < *lost_after) return;
      pending_.pop_back();
    }
  }
  const auto added = pending_.emplace(pending_.end(), counters_);
  added->call.emplace(network_, request,
                      [this, added](Outcome outcome) { finish(added, std::move(outcome.answer)); });
}

void HealthRequests::finish(std::list<Pending>::iterator request, Answer answer) {
  request->result = static_cast<size_t>(answer.kind);
  counters_.check_durations.add(answer.took);
  // Those that it overtook are lost, and must not keep the app late.
  pending_.erase(answer.kind == Answer::Kind::unasked ? request : pending_.begin(), std::next(request));
  on_answer_(std::move(answer));
}

std::optional<Duration> HealthRequests::waited(Time now) const {
  return pending_.empty() ? std::nullopt : std::optional(now - pending_.front().call->began());
}

std::vector<uint16_t> HealthRequests::late_ports(Duration patience, Time now) const {
  std::vector<uint16_t> ports;
  for (const Pending& request : pending_) {
    if (now - request.call->began() >= patience) ports.push_back(request.call->local_port());
  }
  return ports;
}

}  // namespace stillalive

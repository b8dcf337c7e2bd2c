// Outbound connections that a service refuses, or never accepts. A close report does not say which container
// made the connection. So only new refusals are an excuse, and not those that also occurred while the app was
// healthy. To learn those, the sidecar samples for a while when connects fail in a healthy pod.

#include <map>

#include "evidence/source.hpp"

namespace stillalive {
namespace {

class Refusals {
 public:
  void operator()(const SourceInput& input, Findings& found) {
    if (!input.feedback.all_is_well) well_since_.reset();
    if (input.seen.failed_connects) follow_pass(input);
    found.measured.learns_refusals = input.now < learning_since_ + input.feedback.longest_retry_pause;
    if (!input.seen.sockets) return;
    follow_sample(*input.seen.sockets, input);
    for (const auto& [id, service] : services_) {
      if (service.left > 0s && !service.is_usual) found.raise(service.signal);
    }
  }

 private:
  static constexpr size_t most_services = 256;
  static constexpr Duration longest_handshake = 500ms;
  static constexpr int learning_cycle = 10;  // close reports slow the node, so learn for a tenth of the time

  struct Service {
    Signal signal;
    Time refused_at;
    Duration left{};        // for how much longer the refusal counts, since apps pause between attempts
    bool is_usual = false;  // it was refused between two passes, with nothing wrong
  };

  void follow_pass(const SourceInput& input) {
    const Duration cycle = input.feedback.longest_retry_pause * learning_cycle;
    const auto before = std::exchange(failed_connects_, input.seen.failed_connects);
    if (!input.feedback.all_is_well) return;
    if (before && before != failed_connects_ && input.now - learning_since_ >= cycle)
      learning_since_ = input.now;
    well_since_ = well_since_.value_or(input.now);
    for (auto& [id, service] : services_)
      service.is_usual |=
          service.refused_at > well_since_ && service.refused_at < input.now - input.since_pass;
    std::erase_if(services_, [&](const auto& entry) {
      return input.now - entry.second.refused_at > (entry.second.is_usual ? cycle * 3 / 2 : cycle);
    });
  }

  void follow_sample(const SocketSample& sample, const SourceInput& input) {
    // Without close reports a new refusal would be missed, so that time does not count.
    for (auto& [id, service] : services_)
      service.left = !input.gap ? 0s : service.left - (sample.deaf ? 0s : *input.gap);
    std::vector<uint16_t> reached;
    const auto follow = [&](const Socket& socket, bool is_closed) {
      if (!socket.calls_a_service()) return;
      const bool is_unreached = socket.no_handshake || (socket.phase == Socket::Phase::connecting &&
                                                        socket.since_acknowledged >= longest_handshake);
      if (is_unreached || (is_closed && socket.written > 0 && socket.received == 0)) {
        note_refusal(socket, is_unreached, input);
      } else if (socket.received > 0 ? socket.since_received <= input.gap.value_or(0s) + kernel_tick
                                     : is_closed) {
        reached.push_back(socket.port);
      }
    };
    for (const Socket& socket : sample.open) follow(socket, false);
    for (const Socket& socket : sample.closed_or_none()) follow(socket, true);
    // `localhost` is refused on ::1, and then reached on 127.0.0.1.
    std::erase_if(services_, [&](const auto& entry) {
      return std::ranges::count(reached, entry.second.signal.port) > 0;
    });
  }

  void note_refusal(const Socket& socket, bool is_unreached, const SourceInput& input) {
    if (services_.size() == most_services && !services_.contains(socket.service)) return;
    Service& service = services_[socket.service];
    const bool is_dependency = socket.role == Socket::Role::dependency;
    service.signal = {is_dependency && is_unreached ? Cause::unreachable : Cause::refusal, socket.port};
    service.refused_at = input.now;
    service.left = input.feedback.longest_retry_pause;
  }

  std::map<uint32_t, Service> services_;
  std::optional<uint64_t> failed_connects_;
  std::optional<Time> well_since_;  // the first pass since the last trouble
  Time learning_since_;
};

}  // namespace

Source refusals() { return Refusals(); }

}  // namespace stillalive

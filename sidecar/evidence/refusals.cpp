// Calls that a service turns away, or never takes. The report of a close names no user, so the app's refusals
// are told from a neighbour's by being news: those that went on while all was well excuse nothing.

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
  static constexpr int learning_cycle = 10;  // listening for closes slows the node, so it is one part in ten

  struct Service {
    Signal signal;
    Time refused_at;
    Duration left{};  // for which the refusal stands, since apps pause between attempts
    bool is_usual = false;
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
    // While nobody listens for closes, a new refusal could not be heard.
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
  std::optional<Time> well_since_;  // a pass, since which nothing has been wrong
  Time learning_since_;
};

}  // namespace

Source refusals() { return Refusals(); }

}  // namespace stillalive

// Calls to a service that does not reply. A busy connection is always waiting at some instant, so only a wait
// that lasts from one sample to the next counts.

#include <map>

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class LastingWaits {
 public:
  void operator()(const SocketSample& sample, const SourceInput& input, Findings& found) {
    const Time progress_at = input.feedback.in_doubt_since.value_or(
        std::max(input.now - input.since_pass, input.feedback.served_at.value_or(Time())));
    std::erase_if(replied_at_, [&](const auto& entry) { return entry.second <= progress_at; });
    if (sample.since_client_closed)
      answered_at_ = std::max(answered_at_, input.now - *sample.since_client_closed);
    for (const Socket& socket : sample.closed_or_none()) follow(socket, input.now);

    std::vector<const Socket*> lasting;
    for (const Socket& socket : sample.open) {
      const bool waited = follow(socket, input.now);
      if (!socket.calls_a_service() || socket.phase == Socket::Phase::connecting) continue;
      const bool waits =
          awaits_reply(socket, input.since_served(std::max(input.since_answer, input.since_pass)));
      waits_.keep(socket.id, waits ? std::optional(socket.received) : std::nullopt);
      if (waited && waits) lasting.push_back(&socket);
    }
    waits_.end_sample();
    const auto is_calling = [&](const Socket& socket) {
      return socket.is_call() && awaits_reply(socket, input.since_served(input.since_answer)) &&
             !was_overtaken(socket, input);
    };
    if (std::ranges::any_of(sample.open, is_calling)) found.raise({.cause = Cause::calling_out});
    // If a service has replied since the app's last progress, it is up, and a wait for it is a long poll.
    std::erase_if(lasting, [&](const Socket* socket) {
      return was_overtaken(*socket, input) ||
             (socket->role != Socket::Role::dependency && replied_at_.contains(socket->service));
    });
    if (!lasting.empty()) found.raise(worst_wait(lasting));
  }

 private:
  static constexpr size_t most_services = 256;

  // Returns whether it was waiting at the last sample, and has received nothing since.
  bool follow(const Socket& socket, Time now) {
    if (socket.is_client() && socket.received > 0 && socket.written > 0 &&
        socket.since_sent <= socket.since_received)
      answered_at_ = std::max(answered_at_, now - socket.since_received);
    const auto* before = socket.calls_a_service() ? waits_.recall(socket.id) : nullptr;
    if (before == nullptr || !before->facts) return false;
    if (socket.received <= *before->facts) return true;
    if (replied_at_.size() < most_services) replied_at_[socket.service] = now;
    return false;
  }

  // The app has answered a client since this call began, so the call does not block the app. Calls to a
  // dependency are exempt: they can block every route that needs their pool, while other routes answer.
  bool was_overtaken(const Socket& socket, const SourceInput& input) const {
    return socket.role != Socket::Role::dependency && socket.phase != Socket::Phase::connecting &&
           input.feedback.liveness_fails && answered_at_ > input.now - socket.since_sent + kernel_tick;
  }

  // Names the port that most of these sockets wait for.
  static Signal worst_wait(const std::vector<const Socket*>& sockets) {
    std::map<uint16_t, Signal> by_port;
    for (const Socket* socket : sockets) {
      Signal& signal =
          by_port.try_emplace(socket->port, Signal{Cause::lasting_wait, socket->port}).first->second;
      ++signal.count;
      signal.span = std::max(signal.span, socket->since_sent);
    }
    return std::ranges::max_element(by_port, {}, [](const auto& entry) { return entry.second.count; })
        ->second;
  }

  SocketMemory<std::optional<uint64_t>> waits_;  // for one that waits, the bytes that it had received
  std::map<uint32_t, Time> replied_at_;          // by Socket::service, since the last progress
  Time answered_at_;                             // the last request that the app answered, on any port
};

}  // namespace

bool awaits_reply(const Socket& socket, Duration since_answer) {
  constexpr Duration longest_delayed_ack = 250ms;
  if (socket.phase == Socket::Phase::connecting) return true;
  if (socket.phase != Socket::Phase::open || socket.unread > 0) return false;
  if (socket.since_sent > since_answer + kernel_tick) return false;
  if (socket.unacknowledged > 0 || socket.received == 0) return true;
  if (socket.since_sent != socket.since_received) return socket.since_sent < socket.since_received;
  // It sent and received within one tick. A delayed acknowledgement after both shows that it sent last.
  const Duration ack_delay = socket.since_sent - socket.since_acknowledged;
  return ack_delay > kernel_tick && ack_delay < longest_delayed_ack;
}

Source lasting_waits() { return on_each_sample<LastingWaits>(); }

}  // namespace stillalive

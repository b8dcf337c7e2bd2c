// The app's own calls to other services.

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

bool is_outbound(const Socket& socket) {
  return socket.role == Socket::Role::dependency || socket.role == Socket::Role::outbound;
}

// A wait older than `since_answer` did not stop the app, which has answered since.
bool awaits_reply(const Socket& socket, Duration since_answer) {
  constexpr Duration longest_delayed_ack = 250ms;
  if (socket.phase == Socket::Phase::connecting) return true;
  if (socket.phase != Socket::Phase::open || socket.unread > 0) return false;
  if (socket.since_sent > since_answer + kernel_tick) return false;
  if (socket.unacknowledged > 0 || socket.received == 0) return true;
  if (socket.since_sent != socket.since_received) return socket.since_sent < socket.since_received;
  // Both in one tick. If a bare acknowledgement followed, the app had spoken last.
  const Duration ack_delay = socket.since_sent - socket.since_acknowledged;
  return ack_delay > kernel_tick && ack_delay < longest_delayed_ack;
}

class OutboundCalls {
 public:
  void operator()(const Sight& sight, Signals& signals) {
    if (!sight.seen.sockets) return;
    const SocketSample& sample = *sight.seen.sockets;
    if (!sight.window) read_ = {};
    bool calling = false, waiting = false, unanswered = false;
    if (sight.window && sample.closed) {
      for (const Socket& socket : *sample.closed) {
        if (!is_outbound(socket)) continue;
        unanswered |= socket.role == Socket::Role::dependency && socket.received == 0;
        calling |= socket.received > read_before(socket) && socket.since_received <= *sight.window;
      }
    }
    for (const Socket& socket : sample.open) {
      if (!is_outbound(socket)) continue;
      const bool waits = awaits_reply(socket, sight.since_answer);
      waiting |= waits && socket.role == Socket::Role::dependency;
      calling |= (socket.read() > read_before(socket) && sight.window) || waits;
      read_.keep(socket.id, socket.read());
    }
    read_.end_sample();
    if (calling) signals.push_back({.cause = "calling_out"});
    if (waiting) signals.push_back({.cause = "dependency_asked", .hold = Hold::sample});
    if (unanswered) signals.push_back({.cause = "dependency_closed", .hold = Hold::retries});
  }

 private:
  uint64_t read_before(const Socket& socket) {
    const auto* before = read_.recall(socket.id);
    return before != nullptr ? before->facts : 0;
  }

  SocketMemory<uint64_t> read_;
};

const Enlist outbound_calls{OutboundCalls()};

}  // namespace
}  // namespace stillalive

#pragma once

#include <map>

#include "evidence/source.hpp"

namespace stillalive {

// Whether an outbound socket spoke last.
// A wait older than `since_answer` did not stop the app, which has answered since.
inline bool awaits_reply(const Socket& socket, Duration since_answer) {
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

// Names the port that most of these sockets wait for. There is at least one.
inline Signal worst_wait(std::string_view cause, const std::vector<const Socket*>& sockets) {
  std::map<uint16_t, Signal> by_port;
  for (const Socket* socket : sockets) {
    const bool connecting = socket->phase == Socket::Phase::connecting;
    Signal& signal =
        by_port.try_emplace(socket->port, Signal{cause, socket->port, 0, 0s, Hold::sample}).first->second;
    ++signal.count;
    signal.span = std::max(signal.span, connecting ? socket->since_acknowledged : socket->since_sent);
  }
  return std::ranges::max_element(by_port, {}, [](const auto& entry) { return entry.second.count; })->second;
}

}  // namespace stillalive

#pragma once

#include "evidence/observation.hpp"

namespace stillalive {

// Unanswered requests.
struct Backlog {
  int waiting = 0;    // the client is still there
  int abandoned = 0;  // the client has left (CLOSE_WAIT)
};

struct Clients {
  int connections = 0;
  Backlog backlog;
};

inline bool holds_request(const Socket& socket) {
  return socket.unread > 0 ||
         (socket.received > 0 && (socket.written == 0 || socket.since_received < socket.since_sent));
}

inline Clients count_clients(const SocketSample& sample) {
  Clients clients;
  for (const Socket& socket : sample.open) {
    if (!socket.is_client() || socket.phase == Socket::Phase::closing) continue;
    ++clients.connections;
    if (holds_request(socket))
      ++(socket.phase == Socket::Phase::open ? clients.backlog.waiting : clients.backlog.abandoned);
  }
  return clients;
}

}  // namespace stillalive

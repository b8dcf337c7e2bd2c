// Calls that a service turned away. One that connects and leaves without a word, as `nc -z` does, is none.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

void read_refusals(const Sight& sight, Signals& signals) {
  if (!sight.seen.sockets || !sight.seen.sockets->closed) return;
  for (const Socket& socket : *sight.seen.sockets->closed) {
    const bool dependency = socket.role == Socket::Role::dependency;
    if (!dependency && socket.role != Socket::Role::outbound) continue;
    if (dependency && socket.no_handshake) {
      signals.push_back({.cause = "unreachable", .port = socket.port, .hold = Hold::retries});
    } else if (socket.no_handshake || (socket.written > 0 && socket.received == 0)) {
      signals.push_back({.cause = "refusal", .port = socket.port, .hold = Hold::retries});
    }
  }
}

const Enlist refusals{read_refusals};

}  // namespace
}  // namespace stillalive

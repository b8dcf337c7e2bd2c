// The app's own calls to other services.

#include "evidence/awaits_reply.hpp"
#include "evidence/socket_memory.hpp"

namespace stillalive {
namespace {

bool is_outbound(const Socket& socket) {
  return socket.role == Socket::Role::dependency || socket.role == Socket::Role::outbound ||
         socket.role == Socket::Role::inner_call;
}

class OutboundCalls {
 public:
  void operator()(const Sight& sight, Signals& signals) {
    if (!sight.seen.sockets) return;
    const SocketSample& sample = *sight.seen.sockets;
    if (!sight.window) read_ = {};
    bool calling = false, refused = false, working = false;
    std::vector<const Socket*> waiting;
    if (sight.window && sample.closed) {
      for (const Socket& socket : *sample.closed) {
        if (!is_outbound(socket)) continue;
        refused |= socket.role == Socket::Role::dependency && socket.received == 0;
        const bool has_read = socket.received > read_before(socket) && socket.since_received <= *sight.window;
        calling |= has_read;
        working |= has_read && socket.role == Socket::Role::dependency;
      }
    }
    for (const Socket& socket : sample.open) {
      if (!is_outbound(socket)) continue;
      const bool waits = awaits_reply(socket, sight.since_served(sight.since_answer));
      if (waits && socket.role == Socket::Role::dependency) waiting.push_back(&socket);
      const bool has_read = socket.read() > read_before(socket) && sight.window;
      calling |= has_read || waits;
      working |= has_read && socket.role == Socket::Role::dependency;
      read_.keep(socket.id, socket.read());
    }
    read_.end_sample();
    if (calling) signals.push_back({.cause = "calling_out"});
    if (working && !sight.has_listened) signals.push_back({.cause = "migrating", .hold = Hold::lull});
    if (!waiting.empty()) signals.push_back(worst_wait("dependency_asked", waiting));
    if (refused) signals.push_back({.cause = "dependency_closed", .hold = Hold::retries});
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

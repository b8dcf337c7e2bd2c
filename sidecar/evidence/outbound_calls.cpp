// Replies that the app reads from other services.

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class OutboundCalls {
 public:
  void operator()(const SocketSample& sample, const SourceInput& input, Findings& found) {
    bool calling = false, working = false;
    const auto note_read = [&](const Socket& socket) {
      calling = true;
      if (socket.role == Socket::Role::dependency) working = true;
    };
    for (const Socket& socket : sample.closed_or_none()) {
      if (!input.gap || !socket.is_call()) continue;
      if (socket.received > read_before(socket) && socket.since_received <= *input.gap) note_read(socket);
    }
    for (const Socket& socket : sample.open) {
      if (!socket.is_call()) continue;
      if (socket.read() > read_before(socket) && input.gap) note_read(socket);
      read_.keep(socket.id, socket.read());
    }
    read_.end_sample();
    if (calling) found.raise({.cause = Cause::calling_out});
    if (working && !input.has_listened) found.raise({.cause = Cause::migrating});
  }

 private:
  uint64_t read_before(const Socket& socket) {
    const auto* before = read_.recall(socket.id);
    return before != nullptr ? before->facts : 0;
  }

  SocketMemory<uint64_t> read_;
};

}  // namespace

Source outbound_calls() { return on_each_sample<OutboundCalls>(); }

}  // namespace stillalive

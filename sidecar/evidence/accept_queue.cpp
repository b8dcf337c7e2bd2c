// Whether the accept queue moves while our request waits in it.

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class AcceptQueue {
 public:
  void operator()(const Sight& sight, Signals& signals) {
    if (!sight.seen.sockets) return;
    const SocketSample& sample = *sight.seen.sockets;
    if (!sight.window) *this = AcceptQueue(), moved_at_ = sight.now;
    int64_t arrivals = 0;
    for (const Socket& socket : sample.open) {
      if (!socket.queued) continue;
      if (queued_.recall(socket.id) == nullptr) ++arrivals;
      queued_.keep(socket.id, true);
    }
    queued_.end_sample();
    const auto accepted = static_cast<int>(length_ + arrivals - sample.queue_after);
    if (request_queued_ && accepted > 0 && sight.listening) {
      signals.push_back({.cause = "accepted", .count = accepted, .span = *sight.window});
      if (sight.briefing.served_at >= std::exchange(moved_at_, sight.now))
        signals.push_back({.cause = "queue_moves", .hold = Hold::lull});
    }
    length_ = sample.queue_before;
    request_queued_ = sample.request_queued;
  }

 private:
  SocketMemory<bool> queued_;
  Time moved_at_;
  uint32_t length_ = 0;
  bool request_queued_ = false;
};

const Enlist accept_queue{AcceptQueue()};

}  // namespace
}  // namespace stillalive

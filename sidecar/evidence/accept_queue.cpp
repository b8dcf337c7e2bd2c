// Whether the app accepts connections while the sidecar's request waits in its accept queue.

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class AcceptQueue {
 public:
  void operator()(const SocketSample& sample, const SourceInput& input, Findings& found) {
    if (!input.gap) moved_at_ = input.now;
    int64_t arrivals = 0;
    for (const Socket& socket : sample.open) {
      if (!socket.queued) continue;
      if (queued_.recall(socket.id) == nullptr) ++arrivals;
      queued_.keep(socket.id, true);
    }
    queued_.end_sample();
    const auto accepted = static_cast<int>(length_ + arrivals - sample.queue_after);
    if (request_queued_ && accepted > 0 && input.listening) {
      found.raise({.cause = Cause::accepted, .count = accepted, .span = *input.gap});
      // A hung app may still accept, so it is a proof only if clients were served since the queue last moved.
      if (input.feedback.served_at >= std::exchange(moved_at_, input.now))
        found.raise({.cause = Cause::queue_moves});
    }
    length_ = sample.queue_before;
    request_queued_ = sample.request_queued;
  }

 private:
  SocketMemory<bool> queued_;
  Time moved_at_;
  uint32_t length_ = 0;          // at the last sample
  bool request_queued_ = false;  // at the last sample
};

}  // namespace

Source accept_queue() { return on_each_sample<AcceptQueue>(); }

}  // namespace stillalive

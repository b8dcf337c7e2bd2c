// Whether a back end within the pod works through its accept queue. When an app behind a front end such as
// nginx is so overloaded that all its clients time out, this is the only sign that it works.

#include <algorithm>

#include "evidence/source.hpp"

namespace stillalive {
namespace {

class BackEnd {
 public:
  void operator()(const SocketSample& sample, const SourceInput& input, Findings& found) {
    int64_t accepted = 0;
    for (const InnerQueue& before : queues_) {
      const auto now = std::ranges::find(sample.inner_queues, before.id, &InnerQueue::id);
      if (now == sample.inner_queues.end()) continue;
      const auto is_new = [&](uint64_t caller) {
        return caller != 0 && !std::ranges::binary_search(before.callers, caller);
      };
      const int64_t arrivals = std::ranges::count_if(now->callers, is_new);
      accepted += std::max<int64_t>(0, std::ssize(before.callers) + arrivals - std::ssize(now->callers));
    }
    // With no clients, the queue holds only the sidecar's own requests.
    if (accepted > 0 && input.listening && has_clients(sample))
      found.raise({.cause = Cause::back_end, .count = static_cast<int>(accepted), .span = *input.gap});

    queues_ = sample.inner_queues;
    std::erase_if(queues_, [](const InnerQueue& queue) { return queue.callers.empty(); });
    for (InnerQueue& queue : queues_) std::ranges::sort(queue.callers);
  }

 private:
  static bool has_clients(const SocketSample& sample) {
    const auto is_client = [](const Socket& socket) { return socket.role == Socket::Role::client; };
    return std::ranges::any_of(sample.open, is_client) ||
           std::ranges::any_of(sample.closed_or_none(), is_client);
  }

  std::vector<InnerQueue> queues_;  // those that were not empty at the last sample
};

}  // namespace

Source back_end() { return on_each_sample<BackEnd>(); }

}  // namespace stillalive

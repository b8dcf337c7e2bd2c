// How long a request that arrives now would wait: the requests ahead of it, over the rate at which they end.

#include <deque>

#include "evidence/source.hpp"

namespace stillalive {
namespace {

class RequestWait {
 public:
  void operator()(const SourceInput& input, Findings& found) {
    const Observation& seen = input.seen;
    if (input.requests) {
      wait_ = measure(*input.requests, input);
      if (wait_ >= old_age) long_at_ = input.now;
      // With no client waiting, the sidecar's own unread request still shows a blocked event loop.
      if (!wait_ && !input.requests->has_old_guess) wait_ = seen.unread_for;
    }
    if (seen.multiplexed || !input.has_listened || !seen.listeners || seen.lacks_samples) {
      // The sockets do not show single requests, so use the health request's latency.
      found.measured.request_wait = seen.latency;
    } else if (input.listening && input.has_fresh_sample) {
      found.measured.request_wait = wait_;
      found.measured.had_long_wait = input.now - long_at_ < input.feedback.longest_lull;
    }
  }

 private:
  static constexpr size_t fewest_waits = 5;      // from which to take a median or a rate
  static constexpr Duration real_queue = 1s;     // a usual wait this long shows a queue
  static constexpr Duration queue_memory = 30s;  // for how long that queue's rate is remembered
  static constexpr Duration onset = 2s;          // for how long the next queue is assumed to have that rate

  // How many requests ended in a span of time.
  struct Flow {
    Duration span{};
    size_t ended = 0;
  };

  struct Queue {
    Flow flow;
    Time seen_at;
  };

  std::optional<Duration> measure(const Requests& requests, const SourceInput& input) {
    // An incomplete sample lacks the quick requests, so long polls would be mistaken for the usual wait.
    const bool unread = std::ranges::any_of(requests.waiting, &Requests::Waiting::unread);
    if (requests.complete || unread || usual_wait_ >= old_age) note_waits(requests.waits);

    // A request that others overtake, such as a long poll, is not ahead of a new one.
    const bool loop_is_behind = input.seen.unread_for >= old_age;
    // A drained pod is overloaded again within a second of turning ready, too soon to measure its rate anew.
    const bool had_queue = last_queue_ && input.now - last_queue_->seen_at < queue_memory;
    const Duration oldest_in_line =
        std::max({usual_wait_ * 2 + old_age, input.feedback.unanswered_for, had_queue ? onset : 0s});
    int64_t ahead = 0;
    Duration oldest{};
    for (const auto& request : requests.waiting) {
      if (request.age > oldest_in_line && !request.queued && !(request.unread && loop_is_behind)) continue;
      ++ahead;
      oldest = std::max(oldest, request.age);
    }
    Flow flow = follow_flow(requests, input.gap && oldest > input.gap ? input.gap : std::nullopt);
    if (ahead == 0) return std::nullopt;
    if (flow.ended >= fewest_waits && usual_wait_ >= real_queue) last_queue_ = Queue{flow, input.now};
    if (flow.ended < fewest_waits && had_queue && oldest <= onset) flow = last_queue_->flow;
    // New data resets the age of a stream's unread bytes, so the sidecar's own unread request counts too.
    if (flow.ended < fewest_waits) return std::max(oldest, input.seen.unread_for);
    // A few slow requests are no queue, so their age bounds the estimate.
    return std::min(flow.span * ahead / static_cast<int64_t>(flow.ended),
                    oldest * std::min<int64_t>(ahead, 4));
  }

  void note_waits(const std::vector<Duration>& waits) {
    if (waits.empty()) return;
    waits_.insert(waits_.end(), waits.begin(), waits.end());
    const auto middle = waits_.begin() + std::ssize(waits_) / 2;
    std::ranges::nth_element(waits_, middle);
    usual_wait_ = *middle;
    if (waits_.size() >= fewest_waits) waits_ = {};
  }

  // Requests end at the app's full rate only in a `busy_span`: one throughout which some waited.
  Flow follow_flow(const Requests& requests, std::optional<Duration> busy_span) {
    if (busy_span) {
      flows_.push_front({*busy_span, requests.waits.size()});
    } else {
      flows_.clear();
    }
    Flow sum;
    size_t used = 0;
    for (; used < flows_.size() && sum.span < (sum.ended < fewest_waits ? 15s : 2s); ++used) {
      sum.span += flows_[used].span;
      sum.ended += flows_[used].ended;
    }
    flows_.resize(used);
    return sum;
  }

  std::optional<Duration> wait_;  // at the last sample
  Time long_at_;                  // when it was last old_age or more
  Duration usual_wait_{};         // the median of waits_
  std::vector<Duration> waits_;
  std::deque<Flow> flows_;  // newest first
  std::optional<Queue> last_queue_;
};

}  // namespace

Source request_wait() { return RequestWait(); }

}  // namespace stillalive

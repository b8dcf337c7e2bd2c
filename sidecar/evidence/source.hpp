#pragma once

#include <functional>

#include "evidence/requests.hpp"
#include "evidence/signal.hpp"

namespace stillalive {

// What the sources need from the settings and the last verdict.
struct Feedback {
  Duration prompt_within{};  // an answer of the liveness route is late after this
  Duration glance_period{}, longest_lull{}, longest_retry_pause{};  // as in Limits
  bool all_is_well = false;  // both routes pass, and no client's request is old
  bool liveness_fails = false;
  std::optional<Time> served_at;  // when clients last seemed to be served
  std::optional<Time> backlog_moved_at;
  Duration unanswered_for{};
  std::optional<Time> in_doubt_since;  // since then requests have been old, though the liveness route passes
};

// All that a source may look at.
struct SourceInput {
  const Observation& seen;
  Feedback feedback;
  Time now;
  // Since the last socket sample. Absent at a step with no sample, and at the first sample after a pause.
  std::optional<Duration> gap;
  std::optional<Requests> requests;  // at a step with a socket sample
  bool has_fresh_sample = false;     // at this step or shortly before
  bool listening = false;            // without a listener, work on old connections is not progress
  bool has_listened = false;         // in any run
  bool database_has_passed = false;
  Duration since_answer{};  // since the last health request that got an answer was made
  Duration since_pass{};    // the same, for a pass of the liveness route

  // How old an outbound wait can be and still be what blocks the app. The app has served since older ones.
  Duration since_served(Duration since_own_request) const {
    // Calls hang for a while before their pool is used up and clients begin to wait.
    constexpr Duration time_to_fill = 1min;
    return std::max(since_own_request,
                    feedback.in_doubt_since ? now - *feedback.in_doubt_since + time_to_fill : 0s);
  }
};

// One kind of evidence, in the file of its name. It may keep a memory, so each listener gets new sources.
using Source = std::function<void(const SourceInput&, Findings&)>;

// A source that acts only on socket samples. Its `Follower` is made anew whenever sampling starts again.
template <class Follower>
Source on_each_sample() {
  return [follower = Follower()](const SourceInput& input, Findings& found) mutable {
    if (!input.seen.sockets) return;
    if (!input.gap) follower = Follower();
    follower(*input.seen.sockets, input, found);
  };
}

Source own_checks(), client_traffic(), accept_queue(), back_end(), outbound_calls(), lasting_waits(),
    refusals(), request_wait(), unanswered_clients(), slots();

inline std::vector<Source> all_sources() {
  return {own_checks(),    client_traffic(), accept_queue(), back_end(),           outbound_calls(),
          lasting_waits(), refusals(),       request_wait(), unanswered_clients(), slots()};
}

// The kernel's times are in ticks of up to this.
constexpr Duration kernel_tick = 10ms;

}  // namespace stillalive

#pragma once

#include "verdict/verdict.hpp"

namespace stillalive {

// The author's readiness thresholds, counted in requests to the app and not in probes of the sidecar.
class Thresholds {
 public:
  bool passes(const Verdict& verdict, const Limits& limits, Time now) {
    const auto answer = verdict.facts.health_answer;
    // Except in a bypass, lateness is a failure only in an app that serves nobody.
    const bool is_late = verdict.facts.late && verdict.living_state != State::failing &&
                         (limits.bypass || verdict.living_state != State::busy);
    if (answer == Answer::Kind::pass && !(limits.bypass && is_late)) {
      count(true, limits);
      failed_at_ = {};
    } else if (answer ? answer != Answer::Kind::unasked : is_late) {
      // Count one failure for each period of the author's probe, however often the route is asked. Answers
      // arrive a little unevenly, so allow a tenth less.
      const Duration period =
          answer ? limits.health_period * 9 / 10 : std::max(limits.health_period, limits.budget);
      if (!failed_at_ || now - *failed_at_ >= period) count(false, limits), failed_at_ = now;
    }
    return passes_;
  }

 private:
  void count(bool passed, const Limits& limits) {
    in_a_row_ = passed == passes_ ? 0 : in_a_row_ + 1;
    if (in_a_row_ < (passed ? limits.success_threshold : limits.failure_threshold)) return;
    passes_ = passed;
    in_a_row_ = 0;
  }

  bool passes_ = false;
  int in_a_row_ = 0;  // results that disagree with passes_
  std::optional<Time> failed_at_;
};

}  // namespace stillalive

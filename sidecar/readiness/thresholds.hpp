#pragma once

#include "verdict/verdict.hpp"

namespace stillalive {

// The author's readiness thresholds, counted in real requests to the app. Pure, and plain bytes.
class Thresholds {
 public:
  bool passes(const Verdict& verdict, const Limits& limits, Time now) {
    // Lateness is a failure only in an app that serves nobody, and once for each probe of the author's.
    const bool serves_nobody =
        verdict.living_state == State::stalled || verdict.living_state == State::waiting;
    if (const auto answer = verdict.grounds.health_answer; answer && answer != Answer::Kind::unasked) {
      const bool passed = answer == Answer::Kind::pass;
      if (passed || now >= counted_until_) count(passed, limits);
      counted_until_ = {};
    } else if (serves_nobody && now >= counted_until_) {
      count(false, limits);
      counted_until_ = now + std::max(limits.health_period, limits.budget);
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
  int in_a_row_ = 0;  // of results that disagree with it
  Time counted_until_;
};

}  // namespace stillalive

#pragma once

#include <utility>

#include "verdict/verdict.hpp"

namespace stillalive {

// The readiness probes that found no fresh decision, and when they may be answered.
class WaitingProbes {
 public:
  // Adds a probe. Returns true if it need not wait, because a fresh decision has been made meanwhile.
  bool add(const Limits& limits, Time now) {
    if (now >= fresh_until_) wait_until_ = now + limits.budget;
    return now < fresh_until_;
  }
  bool any(Time now) const { return now < wait_until_; }

  // They wait for a prompt answer of app.url. With max_wait, they wait only for the next observation.
  void note(const Observation& seen, const Limits& limits, Time now) {
    if (!(limits.max_wait ? any(now) : seen.health.answer && seen.health.answer->took < limits.budget))
      return;
    heard_at_ = now;
    wait_until_ = {};
  }

  // Returns whether they may now be answered. If the answer depends on the database, they also wait for
  // its check.
  bool settle(const Verdict& verdict, bool awaits_database, const Limits& limits, Duration max_age,
              Time now) {
    const OutagePolicy policy = limits.on_database_outage;
    const bool database_decides = policy == OutagePolicy::unready || (policy == OutagePolicy::stay_ready &&
                                                                      verdict.living_state == State::failing);
    const bool is_held = !limits.max_wait && heard_at_ && database_decides && awaits_database;
    if (is_held || (!limits.max_wait && verdict.facts.late)) fresh_until_ = {};
    if (is_held || !heard_at_) return false;
    fresh_until_ = *std::exchange(heard_at_, std::nullopt) +
                   (limits.max_wait ? std::min(max_age, limits.period() / 4) : max_age);
    settled_at_ = now;
    return true;
  }

  void forget_decision() { fresh_until_ = {}; }
  Time fresh_until() const { return fresh_until_; }
  Time settled_at() const { return settled_at_; }

 private:
  std::optional<Time> heard_at_;  // when what they wait for came
  Time wait_until_, fresh_until_, settled_at_;
};

}  // namespace stillalive

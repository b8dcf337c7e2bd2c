#pragma once

#include "evidence/witness.hpp"
#include "verdict/app_run.hpp"

namespace stillalive {

// What a clock may look at.
struct Situation {
  const AppRun& run;
  const Evidence& evidence;
  const Limits& limits;
  State living_state;
  double jitter;  // from 0 to 1, so that replicas do not die together

  const Signal* standing(Effects effects) const { return run.standing.first(effects, limits.ladder()); }
};

enum class Pace {
  runs,
  runs_unanswered,  // only for as long as a request has waited
  stands,
  zero,
};

// One way to be dead.
struct ClockRule {
  std::string_view reason;
  bool on_route = false;  // it counts down only while the route that decides is failing
  std::optional<Duration> (*limit)(const Situation&);  // nothing while it is off
  Pace (*pace)(const Situation&);
  std::string_view bounded_by;  // a cause: the clock reads no more than that signal's span
  Effects set_back_by, stopped_by;
  bool (*is_certain)(const Situation&);  // a clock at its limit kills only on evidence of this very step
  std::string_view phrase;               // may name {elapsed}, {limit}, {though} and {listener}
  std::string_view remedy;
  std::string_view manual;  // its limit, and what it counts
};

// In the order of Reason.
const std::array<ClockRule, reason_count>& clock_rules();
inline const ClockRule& rule_of(Reason reason) { return clock_rules().at(static_cast<size_t>(reason)); }

}  // namespace stillalive

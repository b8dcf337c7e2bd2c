#pragma once

#include "evidence/reader.hpp"
#include "verdict/app_run.hpp"
#include "verdict/limits.hpp"

namespace stillalive {

// What a clock may look at.
struct Situation {
  const AppRun& run;
  const Measurements& measured;
  const Evidence& evidence;
  const Limits& limits;
  State living_state;
  double jitter;  // from 0 to 1, so that replicas are not restarted together
};

// What a clock does as time passes.
enum class Pace {
  runs,
  runs_unanswered,  // only for as long as a request has waited
  put_off,          // like `stands`, but the time is added to AppRun::put_off
  stands,           // it keeps its reading
  zero,             // it is set back
};

// One reason to find the app dead: a clock that has reached its limit.
struct ClockRule {
  std::string_view reason;
  // It counts only while the liveness route is failing, so the kubelet can confirm it by asking that route.
  bool on_route = false;
  bool outlasts_listeners = false;                     // a new listener does not set it back
  std::optional<Duration> (*limit)(const Situation&);  // absent while the clock is turned off
  Pace (*pace)(const Situation&);
  Duration (*at_most)(const Situation&) = nullptr;  // an upper bound on its reading
  bool (*is_shown)(const Situation&) = nullptr;     // as a countdown; by default, always
  Effects set_back_by, stopped_by;
  bool (*is_certain)(const Situation&);  // whether this step's evidence is fresh enough for a death
  std::string_view phrase;               // may name {elapsed}, {limit}, {though} and {listener}
  std::string_view remedy;               // what would set it back, for `status`
  std::string_view manual;               // its limit and what it counts, for `stillalive manual rule`
};

// In the order of Reason.
const std::array<ClockRule, reason_count>& clock_rules();
inline const ClockRule& rule_of(Reason reason) { return clock_rules().at(static_cast<size_t>(reason)); }

}  // namespace stillalive

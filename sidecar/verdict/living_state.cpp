#include "verdict/living_state.hpp"

namespace stillalive {

State living_state(const AppRun& run, const Grounds& grounds, std::optional<Duration> waited,
                   const Limits& limits) {
  using Kind = Answer::Kind;
  if (run.last_answer == Kind::unasked && waited < limits.late_after()) return State::unknown;
  if (!run.started) return State::starting;
  // An app that is slow to fail is still failing, not stalled between its errors.
  const bool failed = run.last_answer == Kind::fail || run.last_answer == Kind::dropped;
  if (failed && waited < run.last_took * 2 + limits.late_after()) return State::failing;
  if (!grounds.late && run.last_answer == Kind::pass)
    return limits.max_lag && grounds.lag > limits.max_lag ? State::busy : State::healthy;
  if (grounds.database_outage) return State::waiting;
  const bool recent = run.since_progress < limits.longest_lull() || !waited;
  if (recent && run.progressed_while_late) return State::busy;
  if (!grounds.blame.empty()) return State::waiting;
  // With peers, `stalled` takes a pod out of the Service, so the first slow request gets the benefit of the
  // doubt.
  return recent && limits.has_peers ? State::busy : State::stalled;
}

}  // namespace stillalive

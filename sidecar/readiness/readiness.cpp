#include "readiness/readiness.hpp"

namespace stillalive {

DrainDecision Readiness::decide(const Verdict& verdict, DatabaseHealth database,
                                const std::optional<PeerPoll>& peers, const Limits& limits, Time now,
                                Duration wall_time) {
  // On the ladder `dead` alone drains nobody: the author's readiness probe would not have.
  const State state = limits.ladder() ? verdict.living_state : verdict.state;
  if (state == State::healthy) memory_.has_been_ready = true, memory_.fails_on_its_own = false;
  if (state == State::starting || state == State::dead) memory_ = {};
  if (state == State::failing && database == DatabaseHealth::up) memory_.fails_on_its_own = true;

  const DrainDecision decision = decide_by_route(verdict, state, peers, limits, now);
  if (limits.max_wait && shedding_.drains(verdict.grounds.request_wait, *limits.max_wait, wall_time))
    return {false, "new requests have had to wait longer than max_wait"};
  switch (limits.on_database_outage) {
    case OutagePolicy::follow_app: break;
    case OutagePolicy::unready:
      if (database == DatabaseHealth::down)
        return {false, "the database is down, and on_database_outage is unready"};
      break;
    case OutagePolicy::stay_ready:
      if ((state == State::failing || state == State::waiting) && verdict.grounds.database_outage &&
          memory_.has_been_ready && !memory_.fails_on_its_own) {
        return {true, "the database is down, and on_database_outage is stay_ready"};
      }
      break;
  }
  return decision;
}

DrainDecision Readiness::decide_by_route(const Verdict& verdict, State state,
                                         const std::optional<PeerPoll>& peers, const Limits& limits,
                                         Time now) {
  const bool healthy = state == State::healthy;
  if (limits.has_peers) {
    return draining_.decide(
        {.healthy = healthy, .busy = state == State::busy, .was_ready = memory_.has_been_ready}, peers, now);
  }
  if (!limits.max_wait || state == State::starting || state == State::dead) return {.ready = healthy};
  if (!memory_.thresholds.passes(verdict, limits, now))
    return {false, healthy ? "app.url has not yet passed success_threshold times" : ""};
  if (limits.max_lag && verdict.grounds.lag > limits.max_lag) return {.ready = false};
  return {true, state == State::failing ? "app.url has not yet failed failure_threshold times" : ""};
}

}  // namespace stillalive

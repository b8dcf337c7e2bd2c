#include "readiness/readiness.hpp"

namespace stillalive {

DrainDecision Readiness::decide(const Verdict& verdict, DatabaseHealth database,
                                const std::optional<PeerPoll>& peers, const Limits& limits, Time now) {
  // On the ladder `dead` alone drains nobody: the author's readiness probe would not have.
  const State state = limits.ladder() ? verdict.living_state : verdict.state;
  const bool healthy = state == State::healthy;
  if (healthy) memory_ = {.has_been_ready = true};
  if (state == State::starting || state == State::dead) memory_ = {};
  if (state == State::failing && database == DatabaseHealth::up) memory_.fails_on_its_own = true;

  DrainDecision decision{.ready = healthy};
  if (limits.has_peers) {
    decision = draining_.decide({.healthy = healthy,
                                 .busy = state == State::busy,
                                 .was_ready = memory_.has_been_ready,
                                 .lag = verdict.grounds.lag,
                                 .backlog = verdict.grounds.clients.backlog,
                                 .kept_alive_answers = verdict.grounds.kept_alive_answers},
                                peers, now);
  }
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

}  // namespace stillalive

#include "readiness/readiness.hpp"

namespace stillalive {

ReadinessDecision Readiness::decide(const Verdict& verdict, DatabaseHealth database,
                                    const std::optional<PeerPoll>& peers, const Limits& limits, Time now,
                                    Duration wall_time) {
  // Being dead does not by itself make the pod unready: the author's readiness probe follows only app.url.
  const State state = verdict.living_state;
  memory_.route_has_passed |= verdict.facts.health_answer == Answer::Kind::pass;
  if (state == State::healthy || state == State::starting)
    memory_.has_been_ready = state == State::healthy, memory_.fails_on_its_own = false;
  if (state == State::failing && database == DatabaseHealth::up) memory_.fails_on_its_own = true;

  const DrainDecision by_route = decide_by_route(verdict, peers, limits, now);
  if (limits.max_wait && !limits.bypass &&
      shedding_.drains(verdict.facts.measured.request_wait, *limits.max_wait, wall_time))
    return {.why = "new requests have had to wait longer than max_wait", .sheds = true};
  if (limits.on_database_outage == OutagePolicy::unready && database == DatabaseHealth::down)
    return {false, "the database is down, and on_database_outage is unready"};
  const bool outage_is_to_blame = (state == State::failing || state == State::waiting) &&
                                  verdict.facts.database_outage && !memory_.fails_on_its_own;
  if (limits.on_database_outage == OutagePolicy::stay_ready && outage_is_to_blame && memory_.has_been_ready)
    return {true, "the database is down, and on_database_outage is stay_ready"};
  return {.ready = by_route.ready,
          .why = by_route.why,
          .may_redirect = !by_route.ready && !memory_.route_has_passed,
          .keeps_last_result = by_route.ready && state == State::starting};
}

DrainDecision Readiness::decide_by_route(const Verdict& verdict, const std::optional<PeerPoll>& peers,
                                         const Limits& limits, Time now) {
  const State state = verdict.living_state;
  const bool healthy = state == State::healthy;
  if (limits.has_peers) {
    return draining_.decide(
        {.healthy = healthy, .busy = state == State::busy, .was_ready = memory_.has_been_ready}, peers, now);
  }
  if (!limits.max_wait) return {.ready = healthy};
  if (!memory_.thresholds.passes(verdict, limits, now))
    return {false, healthy ? "app.url has not yet passed success_threshold times" : ""};
  if (limits.max_lag && verdict.facts.lag > limits.max_lag) return {.ready = false};
  const bool fails = state == State::failing || state == State::starting;
  return {true, fails ? "app.url has not yet failed failure_threshold times" : ""};
}

ReadinessNeeds Readiness::needs(const Verdict& verdict, bool probe_is_waiting, const Limits& limits) const {
  const Facts& facts = verdict.facts;
  ReadinessNeeds needs{.database = limits.on_database_outage == OutagePolicy::unready};
  (limits.max_wait ? needs.sample : needs.answer) = probe_is_waiting;
  if (limits.max_wait) {
    needs.interval = limits.health_period;
    needs.longest_wait = *limits.max_wait * 2;
    needs.sampling = facts.measured.had_long_wait;
    needs.sampling_is_close = true;
  } else if (limits.has_peers) {
    // Peers need to know within a second whether a pod has room.
    const bool may_change = facts.late || facts.lag >= limits.budget;
    needs.interval = may_change ? std::min(limits.health_period, limits.period()) : limits.health_period;
    needs.peers = verdict.living_state == State::busy || draining_.wants_peers() ||
                  (verdict.living_state == State::healthy && facts.health_waited >= limits.budget / 2);
  }
  return needs;
}

}  // namespace stillalive

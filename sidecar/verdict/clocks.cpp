#include "verdict/clocks.hpp"

namespace stillalive {
namespace {

using enum Effect;
using Limit = std::optional<Duration>;

Limit jittered(Limit limit, const Situation& s) {
  return limit ? Limit(std::chrono::duration_cast<Duration>(*limit * (1 + s.jitter / 4))) : std::nullopt;
}

Pace while_unanswered(const Situation& s) { return s.run.started ? Pace::runs_unanswered : Pace::stands; }

Pace while_unrecovered(const Situation& s) {
  const bool unwell = s.living_state == State::failing || s.living_state == State::waiting ||
                      s.living_state == State::stalled;
  return unwell && s.evidence.database == DatabaseHealth::up ? Pace::runs : Pace::zero;
}

Pace while_leaked(const Situation& s) {
  if (s.run.standing["slots_leaked"]) return s.run.started ? Pace::runs : Pace::stands;
  return s.run.standing["slots_unsure"] ? Pace::stands : Pace::zero;
}

bool always(const Situation&) { return true; }
bool on_fresh_sample(const Situation& s) { return !s.evidence.sockets_visible || s.evidence.compared; }

#define OF(type, expression) [](const Situation& s) -> type { return expression; }

constexpr std::array<ClockRule, reason_count> clock_table{{
    {.reason = "hung",
     .limit = OF(Limit, s.evidence.sockets_visible ? Limit(s.limits.hung_after) : std::nullopt),
     .pace = while_unanswered,
     .set_back_by = {pass, progress, sign_of_life},
     .stopped_by = {excuse, proof},
     .is_certain = on_fresh_sample,
     .phrase = "no progress and no sign of life for {elapsed} (hung_after {limit})",
     .remedy = "any answer to a client, or a sign of life"},
    {.reason = "stuck",
     .limit = OF(Limit, s.limits.stuck_after),
     .pace = while_unanswered,
     .set_back_by = {pass, progress},
     .stopped_by = {excuse, proof},
     .is_certain = on_fresh_sample,
     .phrase = "no progress for {elapsed} (stuck_after {limit}){though}",
     .remedy = "any answer to a client"},
    {.reason = "gone",
     .limit = OF(Limit, s.limits.start_within),
     .pace = OF(Pace, s.run.started ? Pace::zero : Pace::runs),
     .set_back_by = {pass, progress},
     .stopped_by = {excuse, proof},
     .is_certain = always,
     .phrase = "{listener} for {elapsed} (start_within {limit})",
     .remedy = "a listener that answers"},
    {.reason = "self_reported",
     // An app that has never passed anything may still be booting.
     .limit = OF(Limit, std::max(s.limits.hung_after, s.run.has_passed ? 0s : s.limits.start_within)),
     .pace = OF(Pace, s.run.liveness_fails&& s.run.started ? Pace::runs : Pace::zero),
     .set_back_by = {pass, excuse, proof},
     .stopped_by = {excuse, proof},
     .is_certain =
         OF(bool, s.evidence.liveness.answer&& s.evidence.liveness.answer->kind != Answer::Kind::unasked),
     .phrase = "liveness.url has failed for {elapsed} (limit {limit})",
     .remedy = "a passing answer from liveness.url"},
    {.reason = "never_recovered",
     .limit = OF(Limit, jittered(s.limits.unready_after, s)),
     .pace = while_unrecovered,
     .is_certain = always,
     .phrase = "unready for {elapsed} while the database is up (unready_after with jitter {limit})",
     .remedy = "a passing answer from app.url"},
    {.reason = "slots_leaked",
     .limit = OF(Limit, s.limits.stuck_after),
     .pace = while_leaked,
     .stopped_by = {excuse, proof},
     .is_certain = OF(bool, s.run.standing["slots_leaked"] && s.run.standing["slots_leaked"]->span == 0s),
     .phrase = "it has counted requests that no connection holds for {elapsed} (stuck_after {limit})",
     .remedy = "the gauge falling back to zero"},
}};

#undef OF

}  // namespace

const std::array<ClockRule, reason_count>& clock_rules() { return clock_table; }

std::string_view name(Reason reason) { return rule_of(reason).reason; }

}  // namespace stillalive

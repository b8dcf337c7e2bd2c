#include "verdict/clocks.hpp"

namespace stillalive {
namespace {

using enum Effect;
using Limit = std::optional<Duration>;

Limit jittered(Limit limit, const Situation& s) {
  return limit ? Limit(std::chrono::duration_cast<Duration>(*limit * (1 + s.jitter / 4))) : std::nullopt;
}

bool is_up(const Situation& s) { return s.run.started || s.run.route.answers; }

Pace while_silent(const Situation& s) { return is_up(s) ? Pace::runs_unanswered : Pace::stands; }

Pace while_not_passing(const Situation& s) {
  return is_up(s) && s.run.route.fails() ? Pace::runs : while_silent(s);
}

Pace while_absent(const Situation& s) {
  if (is_up(s)) return Pace::zero;
  return s.run.route.fails() ? Pace::runs : Pace::stands;
}

// After lateness, a 502 or a reset shows overload, and not that the app is broken.
Pace while_reporting_failure(const Situation& s) {
  const bool reports = s.limits.has_liveness_url && s.run.route.fails() && !s.run.route.was_late;
  return reports && is_up(s) ? Pace::runs : Pace::zero;
}

// An app that waits for the database may wait for a lock, which a restart would not free. But it may hold
// that lock itself, so the wait puts the clock off only for give_up_after.
Pace while_unrecovered(const Situation& s) {
  const bool unwell = s.living_state == State::failing || s.living_state == State::waiting ||
                      s.living_state == State::stalled;
  if (!unwell || s.evidence.seen.database != DatabaseHealth::up) return Pace::zero;
  const Duration waited = s.run.put_off.at(static_cast<size_t>(Reason::never_recovered));
  const bool may_wait = waited < s.limits.give_up_after.value_or(Duration::max());
  return may_wait && s.run.signals.has(Cause::lasting_wait) ? Pace::put_off : Pace::runs;
}

// A leak must show at every reading. A failed reading only pauses the clock.
Pace while_leaked(const Situation& s) {
  if (s.measured.slots == Measurements::Slots::leaked) return s.run.started ? Pace::runs : Pace::stands;
  return s.measured.slots == Measurements::Slots::unread ? Pace::stands : Pace::zero;
}

bool always(const Situation&) { return true; }
bool on_fresh_sample(const Situation& s) { return !s.evidence.sockets_visible || s.evidence.is_complete; }

// A route may be asked only once a minute, so an app that read the last request shows no sign of life until
// the next. It counts as hung only while it leaves a request unread.
bool on_unread_request(const Situation& s) {
  return on_fresh_sample(s) && s.evidence.seen.unread_for >= s.limits.period() / 2;
}

bool on_fresh_answer(const Situation& s) {
  const auto& answer = s.evidence.seen.liveness.answer;
  return answer && answer->kind != Answer::Kind::unasked;
}

#define OF(type, expression) []([[maybe_unused]] const Situation& s) -> type { return expression; }

constexpr std::array<ClockRule, reason_count> clock_table{{
    {.reason = "hung",
     .on_route = true,
     .limit = OF(Limit, s.evidence.sockets_visible ? Limit(s.limits.hung_after) : std::nullopt),
     .pace = while_silent,
     // Each request that the app reads sets this clock back, so it is shown only while one is unread.
     .is_shown = OF(bool, s.evidence.seen.unread_for > 0s),
     .set_back_by = {pass, progress, sign_of_life},
     .stopped_by = {excuse, proof},
     .is_certain = on_unread_request,
     .phrase = "no progress and no sign of life for {elapsed} (hung_after {limit})",
     .remedy = "any answer to a client, or a sign of life",
     .manual = "`hung_after` of an unanswered request, with a request unread"},
    {.reason = "stuck",
     .on_route = true,
     .limit = OF(Limit, s.limits.stuck_after),
     .pace = while_not_passing,
     .set_back_by = {pass, progress},
     .stopped_by = {excuse, proof},
     .is_certain = on_fresh_sample,
     .phrase = "no progress for {elapsed} (stuck_after {limit}){though}",
     .remedy = "any answer to a client",
     .manual = "`stuck_after` of a route that does not pass"},
    {.reason = "gone",
     .on_route = true,
     .limit = OF(Limit, s.limits.start_within),
     .pace = while_absent,
     .set_back_by = {pass, progress},
     .stopped_by = {excuse, proof},
     .is_certain = always,
     .phrase = "{listener} for {elapsed} (start_within {limit})",
     .remedy = "a listener that answers",
     .manual = "`start_within` with no listener, or a new one that never answered"},
    {.reason = "self_reported",
     .on_route = true,
     // An app that has never passed anything may still be booting.
     .limit = OF(Limit, std::max(s.limits.hung_after, s.run.has_passed ? 0s : s.limits.start_within)),
     .pace = while_reporting_failure,
     .set_back_by = {pass, excuse, proof},
     .stopped_by = {excuse, proof},
     .is_certain = on_fresh_answer,
     .phrase = "liveness.url has failed for {elapsed} (limit {limit})",
     .remedy = "a passing answer from liveness.url",
     .manual = "`hung_after` of prompt failures from `liveness.url`, with no lateness"},
    {.reason = "never_recovered",
     .limit = OF(Limit, jittered(s.limits.unready_after, s)),
     .pace = while_unrecovered,
     .is_certain = always,
     .phrase = "unready for {elapsed} while the database is up (unready_after with jitter {limit})",
     .remedy = "a passing answer from app.url",
     .manual = "`unready_after` and its jitter, unready while the database check passes; a lasting wait "
               "puts it off, by `give_up_after` at most"},
    {.reason = "slots_leaked",
     .limit = OF(Limit, s.limits.stuck_after),
     .pace = while_leaked,
     .stopped_by = {excuse, proof},
     .is_certain = OF(bool, s.measured.slots_are_fresh&& s.measured.slots == Measurements::Slots::leaked),
     .phrase = "it has counted requests that no connection holds for {elapsed} (stuck_after {limit})",
     .remedy = "a reading that the connections account for",
     .manual = "`stuck_after` in which every reading of `slots_metric` shows a leak"},
    {.reason = "given_up",
     .on_route = true,
     .outlasts_listeners = true,
     .limit = OF(Limit, jittered(s.limits.give_up_after, s)),
     .pace = OF(Pace, Pace::runs),
     .set_back_by = {pass},
     .stopped_by = {proof},
     .is_certain = always,
     .phrase = "the liveness route has not passed for {elapsed} (give_up_after with jitter {limit})",
     .remedy = "a pass of the liveness route",
     .manual = "`give_up_after` and its jitter since the last pass"},
    {.reason = "unanswered",
     .limit = OF(Limit, s.limits.unanswered_after),
     .pace = OF(Pace, s.run.has_passed ? Pace::runs : Pace::zero),
     .at_most = OF(Duration, s.measured.unanswered.value_or(0s)),
     .set_back_by = {excuse, proof},
     .stopped_by = {excuse, proof},
     .is_certain = on_fresh_sample,
     .phrase = "clients have gone unanswered for {elapsed} (unanswered_after {limit})",
     .remedy = "answers to a quarter of the clients' requests",
     .manual = "`unanswered_after` of unanswered clients, though the liveness route passes"},
}};

#undef OF

}  // namespace

const std::array<ClockRule, reason_count>& clock_rules() { return clock_table; }

std::string_view name(Reason reason) { return rule_of(reason).reason; }

}  // namespace stillalive

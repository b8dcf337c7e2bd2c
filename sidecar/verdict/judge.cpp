#include "verdict/judge.hpp"

#include <algorithm>
#include <utility>

#include "verdict/explain.hpp"

namespace stillalive {
namespace {

// The state that app.url gives, whatever the clocks say: any but `dead`.
State living_state(const AppRun& run, const Facts& facts, const Limits& limits) {
  using Kind = Answer::Kind;
  const auto waited = facts.health_waited;  // absent if no request waits, and then less than any duration
  if (run.last_answer == Kind::unasked && waited < limits.budget) return State::unknown;
  if (!run.started || (!run.last_answer && !facts.late)) return State::starting;
  // An app that is slow to fail is still failing, not stalled between its errors.
  const bool failed = run.last_answer == Kind::fail || run.last_answer == Kind::dropped;
  if (failed && waited < run.last_took * 2 + limits.budget) return State::failing;
  if (!facts.late && run.last_answer == Kind::pass)
    return limits.max_lag && facts.lag > limits.max_lag ? State::busy : State::healthy;
  if (facts.database_outage) return State::waiting;
  const bool recent = run.since_progress < limits.longest_lull() || !waited;
  if (recent && run.progressed_while_late) return State::busy;
  if (!facts.blame.empty()) return State::waiting;
  // With peers, `stalled` takes a pod out of the Service, so one slow request does not lead to it.
  return recent && limits.has_peers ? State::busy : State::stalled;
}

}  // namespace

const Verdict& Judge::step(const Evidence& evidence, const Limits& limits, Time now) {
  // After a long gap the sidecar was frozen or throttled. Time that it did not observe does not count.
  const Duration gap = now - std::exchange(last_step_, now).value_or(now);
  run_clocks(evidence, limits, gap <= limits.period() * 2 ? gap : 0s);
  follow_restarts(evidence, limits, now);
  follow_signals(evidence, limits, now);
  follow_routes(evidence.seen, limits, now);
  gather_facts(evidence, limits);
  read_clocks(evidence, limits);
  decide(evidence, limits, now);
  return verdict_;
}

// 1. The clocks advance, each at the pace that the step before gave it.
void Judge::run_clocks(const Evidence& evidence, const Limits& limits, Duration elapsed) {
  AppRun& run = memory_.run;
  run.since_progress += elapsed;
  const auto waited = evidence.seen.liveness.waited;
  if (!memory_.is_probed || (run.route.unasked && !waited)) return;
  const Situation before = situation(evidence, limits);
  for (size_t i = 0; i < reason_count; ++i) {
    const ClockRule& rule = clock_rules()[i];
    if (run.signals.first(rule.stopped_by) != nullptr) continue;
    const Pace pace = rule.pace(before);
    if (pace == Pace::runs) run.clocks[i] += elapsed;
    if (pace == Pace::put_off) run.put_off[i] += elapsed;
    if (pace == Pace::runs_unanswered) run.clocks[i] += std::min(elapsed, waited.value_or(0s));
  }
}

// 2. A restart by the kubelet sets every clock back. A supervisor can make new listeners for ever, so those
// leave the clock of give_up_after running.
void Judge::follow_restarts(const Evidence& evidence, const Limits& limits, Time now) {
  const Observation& seen = evidence.seen;
  if (seen.probe) memory_.probes.note(*seen.probe, limits, now);
  const bool refused = seen.health.answer && seen.health.answer->kind == Answer::Kind::refused;
  const bool new_listener = evidence.new_listener || (refused && memory_.run.started);
  // The restart of an app that never listened leaves no trace in the sockets.
  const bool restarted =
      new_listener ? memory_.probes.fill_window(limits)
                   : !evidence.listening && limits.has_kubelet && memory_.probes.outlast_window(limits);
  verdict_.is_new_run = new_listener || restarted;
  if (!verdict_.is_new_run) return;
  const AppRun last = memory_.run;
  forget_app();
  if (restarted) return memory_.probes.note_restart();
  AppRun& run = memory_.run;
  run.route.failing_since = last.route.failing_since;
  for (size_t i = 0; i < reason_count; ++i) {
    if (clock_rules()[i].outlasts_listeners) run.clocks[i] = last.clocks[i];
  }
  if (last.death && rule_of(*last.death).outlasts_listeners) run.death = last.death;
}

// 3. Signals set clocks back.
void Judge::follow_signals(const Evidence& evidence, const Limits& limits, Time now) {
  AppRun& run = memory_.run;
  ActiveSignals& signals = run.signals;
  signals.expire(Hold::step, now);
  signals.expire(Hold::lull, now - limits.longest_lull());
  if (evidence.seen.sockets || !evidence.seen.is_sampling || !evidence.sockets_visible)
    signals.expire(Hold::sample, now);
  for (const Signal& signal : evidence.found.signals) signals.raise(signal, now);
  for (size_t i = 0; i < reason_count; ++i) {
    if (signals.first(clock_rules()[i].set_back_by) != nullptr) run.clocks[i] = 0s;
  }

  if (signals.first(Shows::service) != nullptr) memory_.served_at = now;
  if (signals.first(Shows::backlog) != nullptr) memory_.backlog_moved_at = now;
  if (const Signal* work = signals.first(Shows::work)) {
    run.started = true;
    run.since_progress = 0s;
    run.progressed_while_late |= evidence.seen.health.waited.has_value();
    verdict_.facts.progress = describe(*work);
    verdict_.facts.sign_of_life.clear();
  }
  if (const Signal* sign = signals.first({Effect::sign_of_life}))
    verdict_.facts.sign_of_life = describe(*sign);
}

// 4. The routes' answers say which clocks run from here on.
void Judge::follow_routes(const Observation& seen, const Limits& limits, Time now) {
  using Kind = Answer::Kind;
  AppRun& run = memory_.run;
  if (const auto& answer = seen.health.answer) {
    run.last_answer = answer->kind;
    run.last_took = answer->kind == Kind::refused ? 0s : answer->took;
    run.has_passed |= answer->kind == Kind::pass;
    run.started |= answer->is_from_app();
    if (answer->is_from_app()) run.progressed_while_late = answer->took >= limits.budget;
    verdict_.facts.last_answer = describe(*answer);
  }
  run.waited = std::max(seen.health.answer ? 0s : run.waited, seen.health.waited.value_or(0s));

  LivenessRoute& route = run.route;
  const auto fail = [&](Duration waited, bool is_late) {
    route.failing_since = route.failing_since.value_or(now - waited);
    route.was_late |= is_late;
  };
  if (const auto& answer = seen.liveness.answer) {
    verdict_.facts.liveness_answer = describe(*answer);
    route.unasked = answer->kind == Kind::unasked;
    const bool passes = answer->kind == Kind::pass, is_late = answer->took > limits.prompt_within();
    if (passes && !is_late) {
      route = {.answers = true, .has_passed = true};
      memory_.probes.note_pass();
    } else if (!route.unasked) {
      route.answers = answer->is_from_app();
      if (passes) route.late_pass_at = now;
      fail(answer->took, is_late || answer->is_overload);
    }
    run.has_passed |= passes;
  }
  if (seen.liveness.waited > limits.prompt_within()) fail(*seen.liveness.waited, true);
  // Until liveness is probed, the kubelet may still be pulling the app's image or running its startup probe.
  memory_.is_probed = seen.is_probed || (!limits.has_kubelet && (memory_.is_probed || route.has_passed));
}

// 5. app.url gives the state that the app is in unless it is dead.
void Judge::gather_facts(const Evidence& evidence, const Limits& limits) {
  const AppRun& run = memory_.run;
  const Observation& seen = evidence.seen;
  Facts& facts = verdict_.facts;
  const Duration longest = std::max(run.last_took, run.waited);
  facts.late = longest >= limits.budget ? std::optional(longest) : std::nullopt;
  facts.health_waited = seen.health.waited;
  facts.sockets_visible = evidence.sockets_visible;
  facts.listening = evidence.listening;
  facts.liveness_failing_since = run.route.failing_since;
  facts.liveness_has_passed = run.route.has_passed;
  facts.is_vetoed = run.route.fails() && limits.give_up_after && limits.can_restart &&
                    run.signals.first({Effect::proof}) == nullptr;
  facts.signals = run.signals.all();
  facts.measured = evidence.found.measured;
  facts.lag = seen.lag;
  facts.listeners = seen.listeners;
  facts.clients = evidence.clients;
  facts.health_answer = seen.health.answer ? run.last_answer : std::nullopt;
  facts.served_at = memory_.served_at;
  facts.database_outage = run.signals.has(Cause::database_down);
  const Signal* blame = run.signals.first(Shows::blame);
  facts.blame = blame != nullptr ? describe(*blame) : "";

  verdict_.living_state = living_state(run, facts, limits);
  verdict_.troubled = run.last_took >= limits.budget || (memory_.is_probed && run.route.fails()) ||
                      verdict_.living_state == State::busy;
}

// 6. The first clock at its limit makes the app dead.
void Judge::read_clocks(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  const Situation now = situation(evidence, limits);
  const auto left = [](const Countdown& clock) { return clock.limit - clock.elapsed; };
  const auto urgency = [&](const Countdown& clock) { return std::pair(clock.paused, left(clock)); };
  const auto death_before = std::exchange(run.death, std::nullopt);
  verdict_.countdown.reset();
  verdict_.at_stake = verdict_.living_state == State::busy && run.since_progress >= limits.longest_lull() / 2;
  for (size_t i = 0; i < reason_count; ++i) {
    const auto reason = static_cast<Reason>(i);
    const ClockRule& rule = rule_of(reason);
    const Pace pace = rule.pace(now);
    if (pace == Pace::zero) run.clocks[i] = run.put_off[i] = 0s;
    const auto limit = rule.limit(now);
    const Duration elapsed =
        std::min(run.clock(reason), rule.at_most != nullptr ? rule.at_most(now) : Duration::max());
    if (!limit || elapsed + run.put_off[i] == 0s || (rule.on_route && !run.route.fails())) continue;

    const bool paused = pace == Pace::put_off || run.signals.first(rule.stopped_by) != nullptr;
    const Countdown clock{reason, elapsed, *limit, paused};
    const bool is_new_death = !run.death && !now.measured.database_is_unsure && rule.is_certain(now);
    // A paused clock also cancels its death, or the app would be restarted again and again in an outage.
    const bool dies = left(clock) <= 0s && !clock.paused && (death_before == reason || is_new_death);
    const bool is_shown = !run.death && (rule.is_shown == nullptr || rule.is_shown(now));
    if (dies || (is_shown && (!verdict_.countdown || urgency(clock) < urgency(*verdict_.countdown))))
      verdict_.countdown = clock;
    if (dies) run.death = reason;
    verdict_.at_stake |= !clock.paused && clock.elapsed >= *limit / 4;
  }
  if (verdict_.countdown && !run.death && !memory_.is_probed) verdict_.countdown->paused = true;
  // Old requests behind a passing route need close reports, to show whether clients are answered.
  verdict_.at_stake |= !run.route.fails() && now.measured.old_requests && now.measured.unanswered <= 0s;
  // A dead app needs no close reports, unless an answer to a client would cancel the death.
  verdict_.at_stake &= !run.death || run.death == Reason::unanswered;
  verdict_.facts.no_progress = run.clock(Reason::stuck);
  verdict_.facts.no_sign_of_life = run.clock(Reason::hung);
}

// 7. If the liveness route can confirm the death, the probe is redirected to it, so that the kubelet decides.
void Judge::decide(const Evidence& evidence, const Limits& limits, Time now) {
  const AppRun& run = memory_.run;
  // The redirected probe has a longer timeout than the author's, so a slow route could pass it for ever.
  const bool passes_late =
      run.route.late_pass_at > now - limits.injected_window - limits.longest_retry_pause();
  const bool fails = limits.bypass ? run.route.fails() : run.death.has_value();
  const bool can_confirm = fails && (limits.bypass || rule_of(*run.death).on_route) && !passes_late;
  verdict_.action = !fails        ? LivenessAction::pass
                    : can_confirm ? LivenessAction::redirect
                                  : LivenessAction::fail;
  // An app that does not read requests cannot be passing the kubelet's, even if the probes go on.
  const bool reads = evidence.seen.listeners && evidence.seen.unread_for < limits.prompt_within();
  verdict_.passes_for_kubelet = can_confirm && reads && memory_.probes.passed_when_redirected(limits);
  if (verdict_.passes_for_kubelet) {
    verdict_.countdown.reset();
    verdict_.troubled = false;
  }
  verdict_.reason = verdict_.passes_for_kubelet ? std::nullopt : run.death;
  verdict_.state = verdict_.reason               ? State::dead
                   : verdict_.passes_for_kubelet ? State::unknown
                                                 : verdict_.living_state;
  verdict_.message = explain(verdict_, limits);
}

Feedback Judge::feedback(const Limits& limits) const {
  const Measurements& measured = verdict_.facts.measured;
  const bool fails = memory_.run.route.fails();
  const bool is_in_doubt = measured.old_requests && !fails && last_step_;
  return {.prompt_within = limits.prompt_within(),
          .glance_period = limits.glance_period(),
          .longest_lull = limits.longest_lull(),
          .longest_retry_pause = limits.longest_retry_pause(),
          .all_is_well = verdict_.state == State::healthy && !fails && !measured.old_requests,
          .liveness_fails = fails,
          .served_at = memory_.served_at,
          .backlog_moved_at = memory_.backlog_moved_at,
          .unanswered_for = measured.unanswered.value_or(0s),
          .in_doubt_since = is_in_doubt ? std::optional(*last_step_ - *measured.old_requests) : std::nullopt};
}

void Judge::forget_app() {
  memory_.run = {};
  verdict_.facts = {};
}

Situation Judge::situation(const Evidence& evidence, const Limits& limits) const {
  return {memory_.run, verdict_.facts.measured, evidence, limits, verdict_.living_state, jitter_};
}

}  // namespace stillalive

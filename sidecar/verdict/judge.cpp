#include "verdict/judge.hpp"

#include <algorithm>
#include <utility>

#include "verdict/explain.hpp"
#include "verdict/living_state.hpp"

namespace stillalive {

const Verdict& Judge::step(const Evidence& evidence, const Limits& limits, Time now) {
  // A gap means that the sidecar was frozen or throttled, and what it did not watch does not count.
  const Duration gap = now - std::exchange(last_step_, now).value_or(now);
  const Duration elapsed = gap <= limits.period() * 2 ? gap : 0s;
  const AppRun& run = memory_.run;

  run_clocks(evidence, limits, elapsed);
  const bool refused = evidence.health.answer && evidence.health.answer->kind == Answer::Kind::refused;
  if (evidence.new_listener || (refused && run.started)) forget_run();
  follow_signals(evidence, limits, elapsed);
  follow_routes(evidence, limits);
  gather_grounds(evidence, limits);
  read_clocks(evidence, limits);
  reprieve_if_restarted(evidence, limits);

  verdict_.grounds.no_progress = run.clock(Reason::stuck);
  verdict_.grounds.no_sign_of_life = run.clock(Reason::hung);
  verdict_.reason = run.death;
  verdict_.state = run.death ? State::dead : living_state_;
  verdict_.message = explain(verdict_, limits);
  return verdict_;
}

void Judge::forget_run() {
  memory_.run = {};
  verdict_.grounds = {};
}

Situation Judge::situation(const Evidence& evidence, const Limits& limits) const {
  return {memory_.run, evidence, limits, living_state_, jitter_};
}

// Time is charged by how things stood at the step before; this step's evidence may then set a clock back.
void Judge::run_clocks(const Evidence& evidence, const Limits& limits, Duration elapsed) {
  AppRun& run = memory_.run;
  run.since_progress += elapsed;
  const std::optional<Duration> waited = evidence.health.waited;
  if (living_state_ == State::unknown && !waited) return;
  for (size_t i = 0; i < reason_count; ++i) {
    const ClockRule& rule = clock_rules()[i];
    if (run.standing.first(rule.stopped_by) != nullptr) continue;
    const Pace pace = rule.pace(situation(evidence, limits));
    if (pace == Pace::runs) run.clocks[i] += elapsed;
    if (pace == Pace::runs_unanswered) run.clocks[i] += std::min(elapsed, waited.value_or(0s));
  }
}

void Judge::follow_signals(const Evidence& evidence, const Limits& limits, Duration elapsed) {
  AppRun& run = memory_.run;
  run.standing.expire(Hold::step);
  run.standing.expire(Hold::retries, elapsed);
  if (evidence.clients) run.standing.expire(Hold::sample);
  for (const Signal& signal : evidence.signals) run.standing.raise(signal, limits);

  for (size_t i = 0; i < reason_count; ++i) {
    if (run.standing.first(clock_rules()[i].set_back_by) != nullptr) run.clocks[i] = 0s;
  }
  if (const Signal* progress = run.standing.first({Effect::progress})) {
    run.started = true;
    run.since_progress = 0s;
    run.progressed_while_late |= evidence.health.waited.has_value();
    memory_.reprieves = 0;
    verdict_.grounds.progress = describe(*progress);
    verdict_.grounds.sign_of_life.clear();
  }
  if (const Signal* sign = run.standing.first({Effect::sign_of_life}))
    verdict_.grounds.sign_of_life = describe(*sign);
}

void Judge::follow_routes(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  if (const auto& answer = evidence.health.answer) {
    run.last_answer = answer->kind;
    run.last_took = answer->kind == Answer::Kind::refused ? 0s : answer->took;
    run.has_passed |= answer->kind == Answer::Kind::pass;
    if (answer->is_from_app()) run.progressed_while_late = answer->took >= limits.patience();
    verdict_.grounds.last_answer = describe(*answer);
  }
  if (const auto& answer = evidence.liveness.answer; answer && answer->kind != Answer::Kind::unasked) {
    run.liveness_fails = answer->kind != Answer::Kind::pass;
    run.has_passed |= !run.liveness_fails;
  }
}

void Judge::gather_grounds(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  Grounds& grounds = verdict_.grounds;
  // The clock matters to a new worker, whose own request is still young.
  const Duration was_waiting = std::max(run.last_took, run.clock(Reason::stuck));
  const Duration longest = std::max(was_waiting, evidence.health.waited.value_or(0s));
  grounds.late = longest >= limits.patience() ? std::optional(longest) : std::nullopt;

  const bool unwell = was_waiting >= limits.patience() || !run.started || run.liveness_fails;
  verdict_.troubled = unwell || living_state_ == State::busy;
  if (evidence.clients) {
    grounds.clients = *evidence.clients;
  } else if (!verdict_.needs_sockets(evidence.health.waited, limits)) {
    run.standing.expire(Hold::sample);
    grounds.clients = {};
  }
  grounds.sockets_visible = evidence.sockets_visible;
  grounds.listening = evidence.listening;
  grounds.lag = evidence.lag;
  grounds.queue_length = evidence.queue_length;
  grounds.queue_limit = evidence.queue_limit;
  grounds.kept_alive_answers = run.standing["kept_alive_answers"].value_or(Signal{}).count;
  grounds.database_outage = run.standing["database_down"].has_value();
  const Signal* blame = run.standing.first({Effect::excuse, Effect::proof});
  grounds.blame = blame != nullptr ? describe(*blame) : "";

  living_state_ = living_state(run, grounds, evidence.health.waited, limits);
  verdict_.troubled = unwell || living_state_ == State::busy;
}

void Judge::read_clocks(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  const Situation now = situation(evidence, limits);
  const auto left = [](const Countdown& clock) { return clock.limit - clock.elapsed; };
  const auto death_before = std::exchange(run.death, std::nullopt);
  verdict_.countdown.reset();
  for (size_t i = 0; i < reason_count; ++i) {
    const auto reason = static_cast<Reason>(i);
    const ClockRule& rule = rule_of(reason);
    const Pace pace = rule.pace(now);
    if (pace == Pace::zero) run.clock(reason) = 0s;
    const auto limit = rule.limit(now);
    // Every request starts some clocks; that is no countdown until it is late.
    if (!limit || run.clock(reason) == 0s || (pace == Pace::runs_unanswered && !verdict_.grounds.late))
      continue;

    const Countdown clock{reason, run.clock(reason), *limit, run.standing.first(rule.stopped_by) != nullptr};
    const bool condemns =
        !run.death && !clock.paused && !run.standing["database_unsure"] && rule.is_certain(now);
    const bool dies = left(clock) <= 0s && (death_before == reason || condemns);
    if (dies || (!run.death && (!verdict_.countdown || left(clock) < left(*verdict_.countdown))))
      verdict_.countdown = clock;
    if (dies) run.death = reason;
  }
}

// The restart of an app that never listened leaves no trace in the sockets. So once enough probes have failed
// for a kubelet to act, the next run gets its own start_within. Each time takes twice the probes, for a
// kubelet that needs more.
void Judge::reprieve_if_restarted(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  const uint64_t fresh = evidence.failed_probes - std::exchange(failed_probes_, evidence.failed_probes);
  run.failed_probes = run.death == Reason::gone ? run.failed_probes + fresh : 0;
  const bool told = run.failed_probes >= uint64_t{5} << std::min(memory_.reprieves, 8);
  if (!told || evidence.listening || run.clock(Reason::gone) < limits.start_within + 30s) return;
  ++memory_.reprieves;
  run.death.reset();
  run.clock(Reason::gone) = 0s;
  verdict_.countdown.reset();
}

}  // namespace stillalive

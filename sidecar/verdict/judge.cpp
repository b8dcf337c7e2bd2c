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
  verdict_.is_new_run = evidence.new_listener || (refused && run.started);
  if (verdict_.is_new_run) begin_new_run(limits);
  follow_signals(evidence, limits, elapsed);
  note_progress(evidence, limits, now);
  follow_routes(evidence, limits);
  follow_clients(limits);
  gather_grounds(evidence, limits);
  read_clocks(evidence, limits);
  if (!limits.ladder()) reprieve_if_restarted(evidence, limits);

  verdict_.grounds.no_progress = run.clock(Reason::stuck);
  verdict_.grounds.no_sign_of_life = run.clock(Reason::hung);
  verdict_.reason = run.death;
  verdict_.state = run.death ? State::dead : verdict_.living_state;
  verdict_.message = explain(verdict_, limits);
  return verdict_;
}

Briefing Judge::briefing(const Limits& limits) const {
  const AppRun& run = memory_.run;
  const auto& old = run.standing["old_requests"];
  const bool passes = limits.ladder() ? !run.route.fails : !verdict_.grounds.late;
  return {
      .prompt_within = limits.prompt_within(),
      .served_at = memory_.served_at,
      .backlog_moved_at = memory_.backlog_moved_at,
      .glance_period = limits.glance_period(),
      .unanswered_for = run.standing.span_of("unanswered"),
      .in_doubt_since = old && passes && last_step_ ? std::optional(*last_step_ - old->span) : std::nullopt};
}

void Judge::forget_app() {
  memory_.run = {};
  verdict_.grounds = {};
}

// give_up_after goes on, since a supervisor inside the container can make new listeners for ever.
void Judge::begin_new_run(const Limits& limits) {
  const AppRun last = memory_.run;
  forget_app();
  if (!limits.ladder()) return;
  AppRun& run = memory_.run;
  run.route.fails = last.route.fails;
  run.clock(Reason::given_up) = last.clock(Reason::given_up);
  if (last.death == Reason::given_up) run.death = last.death;
}

Situation Judge::situation(const Evidence& evidence, const Limits& limits) const {
  return {memory_.run, evidence, limits, verdict_.living_state, jitter_};
}

// Time is charged by how things stood at the step before; this step's evidence may then set a clock back.
void Judge::run_clocks(const Evidence& evidence, const Limits& limits, Duration elapsed) {
  AppRun& run = memory_.run;
  run.since_progress += elapsed;
  const auto waited = (limits.ladder() ? evidence.liveness : evidence.health).waited;
  const bool cannot_ask = limits.ladder() ? run.route.unasked : verdict_.living_state == State::unknown;
  // Until the kubelet probes, the app's image may still be on its way.
  if ((cannot_ask && !waited) || (limits.ladder() && !memory_.armed)) return;
  const Situation before = situation(evidence, limits);
  for (size_t i = 0; i < reason_count; ++i) {
    const ClockRule& rule = clock_rules()[i];
    if (before.standing(rule.stopped_by) != nullptr) continue;
    const Pace pace = rule.pace(before);
    if (pace == Pace::runs) run.clocks[i] += elapsed;
    if (pace == Pace::runs_unanswered) run.clocks[i] += std::min(elapsed, waited.value_or(0s));
  }
}

void Judge::follow_signals(const Evidence& evidence, const Limits& limits, Duration elapsed) {
  AppRun& run = memory_.run;
  run.standing.expire(Hold::step);
  run.standing.expire(Hold::lull, elapsed);
  // While nobody listens for closes, a new refusal could not be heard.
  if (!run.deaf) run.standing.expire(Hold::retries, elapsed);
  if (evidence.clients) {
    run.standing.expire(Hold::sample);
    run.deaf = evidence.deaf;
  }
  for (const Signal& signal : evidence.signals) run.standing.raise(signal, limits);
  for (size_t i = 0; i < reason_count; ++i) {
    if (run.standing.first(clock_rules()[i].set_back_by, limits.ladder()) != nullptr) run.clocks[i] = 0s;
  }
}

void Judge::note_progress(const Evidence& evidence, const Limits& limits, Time now) {
  AppRun& run = memory_.run;
  const Signal* service = run.standing.first({Effect::progress}, limits.ladder());
  if (service != nullptr && service->cause == "late_pass") service = nullptr;  // that served only us
  if (service != nullptr) memory_.served_at = now;
  for (const Signal& signal : evidence.signals) {
    if (causes()[row_of(signal.cause)].moves_backlog) memory_.backlog_moved_at = now;
  }
  // To tell `busy` from `stalled`, work of any kind will do.
  if (const Signal* work = service != nullptr ? service : run.standing.first({Effect::progress}, false)) {
    run.started = true;
    run.since_progress = 0s;
    run.progressed_while_late |= evidence.health.waited.has_value();
    memory_.reprieves = 0;
    verdict_.grounds.progress = describe(*work);
    verdict_.grounds.sign_of_life.clear();
  }
  if (const Signal* sign = run.standing.first({Effect::sign_of_life}, limits.ladder()))
    verdict_.grounds.sign_of_life = describe(*sign);
}

void Judge::follow_routes(const Evidence& evidence, const Limits& limits) {
  using Kind = Answer::Kind;
  AppRun& run = memory_.run;
  if (const auto& answer = evidence.health.answer) {
    run.last_answer = answer->kind;
    run.last_took = answer->kind == Kind::refused ? 0s : answer->took;
    run.has_passed |= answer->kind == Kind::pass;
    run.started |= answer->is_from_app();
    if (answer->is_from_app()) run.progressed_while_late = answer->took >= limits.late_after();
    verdict_.grounds.last_answer = describe(*answer);
  }

  LivenessRoute& route = run.route;
  const auto is_late = [&](std::optional<Duration> took) {
    return limits.ladder() && took > limits.prompt_within();
  };
  const auto& answer = evidence.liveness.answer;
  if (answer) {
    route.unasked = answer->kind == Kind::unasked;
    verdict_.grounds.liveness_answer = describe(*answer);
  }
  if (answer && !route.unasked) {
    route.answers = answer->is_from_app();
    route.fails = answer->kind != Kind::pass || is_late(answer->took);
    route.was_late = route.fails && (route.was_late || is_late(answer->took));
    route.has_passed |= !route.fails;
    run.has_passed |= answer->kind == Kind::pass;
  }
  if (is_late(evidence.liveness.waited)) {
    // The canary has shown the silence since before this request was made. No socket was watched then, so
    // that counts for only a part of the limit.
    if (!route.fails && run.clock(Reason::hung) > 0s) {
      run.clock(Reason::hung) +=
          std::clamp<Duration>(evidence.canary_waited - *evidence.liveness.waited, 0s, limits.hung_after / 3);
    }
    route.fails = route.was_late = true;
  }
  memory_.armed |= evidence.probed || route.has_passed;
}

void Judge::follow_clients(const Limits& limits) {
  const Standing& standing = memory_.run.standing;
  verdict_.watches_clients = standing["old_requests"] || (limits.max_wait && standing["long_wait"]);
  verdict_.doubts_clients = standing.span_of("old_requests") >= limits.glance_period() * 7 / 4;
  verdict_.grounds.unanswered_for = standing.span_of("unanswered");
  verdict_.grounds.request_wait =
      standing["request_wait"] ? std::optional(standing.span_of("request_wait")) : std::nullopt;
}

void Judge::gather_grounds(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  Grounds& grounds = verdict_.grounds;
  // The clock matters to a new worker, whose own request is still young.
  const Duration was_waiting = std::max(run.last_took, limits.ladder() ? 0s : run.clock(Reason::stuck));
  const Duration longest = std::max(was_waiting, evidence.health.waited.value_or(0s));
  grounds.late = longest >= limits.late_after() ? std::optional(longest) : std::nullopt;

  const bool unwell = was_waiting >= limits.late_after() ||
                      (limits.ladder() ? memory_.armed && run.route.fails : !run.started || run.route.fails);
  verdict_.troubled = unwell || verdict_.living_state == State::busy;
  if (evidence.clients) {
    grounds.clients = *evidence.clients;
  } else if (!verdict_.needs_sockets(evidence.health.waited, evidence.liveness.waited, limits)) {
    run.deaf = false;
    run.standing.expire(Hold::sample);
    grounds.clients = {};
  }
  grounds.sockets_visible = evidence.sockets_visible;
  grounds.listening = evidence.listening;
  grounds.liveness_fails = run.route.fails;
  grounds.signals = run.standing.all();
  grounds.lag = evidence.lag;
  grounds.queue_length = evidence.queue_length;
  grounds.queue_limit = evidence.queue_limit;
  grounds.health_answer = evidence.health.answer ? run.last_answer : std::nullopt;
  grounds.database_outage = run.standing["database_down"].has_value();
  const Signal* blame = run.standing.first({Effect::excuse, Effect::proof}, limits.ladder());
  if (blame != nullptr && blame->cause == "queue_moves") blame = nullptr;  // that is the app's own doing
  grounds.blame = blame != nullptr ? describe(*blame) : "";

  verdict_.living_state = living_state(run, grounds, evidence.health.waited, limits);
  verdict_.troubled = unwell || verdict_.living_state == State::busy;
}

void Judge::read_clocks(const Evidence& evidence, const Limits& limits) {
  AppRun& run = memory_.run;
  const Situation now = situation(evidence, limits);
  const auto left = [](const Countdown& clock) { return clock.limit - clock.elapsed; };
  const auto urgency = [&](const Countdown& clock) { return std::pair(clock.paused, left(clock)); };
  // Every request starts some clocks; that is no countdown until it is late.
  const bool route_fails = limits.ladder() ? run.route.fails : verdict_.grounds.late || !run.started;
  const auto death_before = std::exchange(run.death, std::nullopt);
  verdict_.countdown.reset();
  verdict_.at_stake = verdict_.living_state == State::busy && run.since_progress >= limits.longest_lull() / 2;
  for (size_t i = 0; i < reason_count; ++i) {
    const auto reason = static_cast<Reason>(i);
    const ClockRule& rule = rule_of(reason);
    if (rule.pace(now) == Pace::zero) run.clock(reason) = 0s;
    const auto limit = rule.limit(now);
    const Duration elapsed = std::min(
        run.clock(reason), rule.bounded_by.empty() ? Duration::max() : run.standing.span_of(rule.bounded_by));
    if (!limit || elapsed == 0s || (rule.on_route && !route_fails)) continue;

    const Countdown clock{reason, elapsed, *limit, now.standing(rule.stopped_by) != nullptr};
    const bool condemns =
        !run.death && !clock.paused && !run.standing["database_unsure"] && rule.is_certain(now);
    // On the ladder an outage lifts a death, or the app would be restarted again and again throughout it.
    const bool stays_dead = death_before == reason && !(limits.ladder() && clock.paused);
    const bool dies = left(clock) <= 0s && (stays_dead || condemns);
    if (dies || (!run.death && (!verdict_.countdown || urgency(clock) < urgency(*verdict_.countdown))))
      verdict_.countdown = clock;
    if (dies) run.death = reason;
    verdict_.at_stake |= !clock.paused && clock.elapsed >= *limit / 4;
  }
  verdict_.at_stake |= !route_fails && run.standing["old_requests"] && !run.standing["unanswered"];
  // Such a death must end as soon as clients are answered.
  verdict_.at_stake &= !run.death || run.death == Reason::unanswered;
  verdict_.booting = !run.route.has_passed;
  verdict_.grounds.is_vetoed = limits.ladder() && route_fails && now.standing({Effect::proof}) == nullptr;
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

#include "verdict/liveness.hpp"

#include <algorithm>
#include <utility>

#include "verdict/explain.hpp"

namespace stillalive {
namespace {

using Kind = Answer::Kind;

// A busy app may go this long between answers. A hung one is `stalled` within ten seconds.
Duration busy_window(const Limits& limits) { return std::min<Duration>(8s, limits.hung_after * 3 / 4); }

// The clock matters to a new worker, whose own request is still young.
std::optional<Duration> lateness(const AppRecord& app, std::optional<Duration> waited, const Limits& limits) {
  const Duration longest = std::max({waited.value_or(0s), app.last_took, app.clock(Reason::stuck)});
  return longest >= limits.patience() ? std::optional(longest) : std::nullopt;
}

}  // namespace

const Verdict& Liveness::step(const Observation& seen, const Limits& limits, Time now) {
  // A gap means that the sidecar was frozen or throttled, and what it did not watch does not count.
  const Duration gap = now - std::exchange(last_step_, now).value_or(now);
  const Duration elapsed = gap <= limits.period() * 2 ? gap : 0s;
  AppRecord& app = memory_.app;
  Evidence& evidence = verdict_.evidence;
  app.since_answer += gap;

  if (seen.database == DatabaseHealth::up) memory_.database_has_passed = true;
  run_clocks(seen, elapsed);
  follow_listeners(seen);
  if (seen.answer) follow_answer(*seen.answer, limits);
  if (seen.sockets) follow_traffic(seen, limits, now);
  if (seen.canary_answered) note_sign_of_life("it still takes connections");
  if (seen.process_running) note_sign_of_life("its process is running");
  if (seen.self_report && seen.self_report->kind != Kind::unasked) {
    app.reports_failure = seen.self_report->kind != Kind::pass;
    app.has_passed = app.has_passed || !app.reports_failure;
  }

  evidence.sockets_visible = seen.listeners && !memory_.elsewhere;
  evidence.listening =
      app.last_answer != Kind::refused && (!evidence.sockets_visible || !seen.listeners->ids.empty());
  evidence.late = lateness(app, seen.waited, limits);
  evidence.lag = seen.lag;
  if (!seen.sockets && !wants_sockets(seen.waited, limits)) {
    tracker_ = {};
    evidence.traffic = {};
  }
  find_blame(seen);
  living_state_ = living_state(seen, limits);
  judge(seen, limits);
  reprieve_if_restarted(seen, limits);

  evidence.no_progress = app.clock(Reason::stuck);
  evidence.no_sign_of_life = app.clock(Reason::hung);
  verdict_.reason = app.death;
  verdict_.state = app.death ? State::dead : living_state_;
  verdict_.message = explain(verdict_, limits);
  return verdict_;
}

bool Liveness::wants_sockets(std::optional<Duration> waited, const Limits& limits) const {
  const AppRecord& app = memory_.app;
  // From halfway, so that there are two samples to compare by the time the request is late.
  return waited >= limits.patience() / 2 || lateness(app, waited, limits) || !app.started ||
         app.reports_failure || living_state_ == State::busy;
}

void Liveness::watch_another_app() {
  forget_app();
  memory_.has_seen_listener = memory_.elsewhere = false;
}

void Liveness::forget_self_reports() {
  memory_.app.reports_failure = false;
  memory_.app.slots = {};
  memory_.app.slots_finding = SlotLedger::Finding::none;
}

void Liveness::forget_app() {
  memory_.app = {};
  tracker_ = {};
  verdict_.evidence = {};
}

void Liveness::follow_listeners(const Observation& seen) {
  if (!seen.listeners) return;
  const auto& ids = seen.listeners->ids;
  auto& known = memory_.app.listener_ids;
  // With SO_REUSEPORT, listeners come and go one by one. It is the same app while one of them stays.
  const bool same = ids.empty() ? known.front() == 0 : std::ranges::find_first_of(ids, known) != ids.end();
  if (!same) forget_app();
  known = {};
  std::copy_n(ids.begin(), std::min(ids.size(), known.size()), known.begin());

  if (!ids.empty()) memory_.has_seen_listener = true;
  const bool answered = seen.answer && (seen.answer->kind == Kind::pass || seen.answer->kind == Kind::fail);
  memory_.elsewhere = !memory_.has_seen_listener && (memory_.elsewhere || answered);
  verdict_.evidence.queue_length = seen.listeners->queue_length;
  verdict_.evidence.queue_limit = seen.listeners->queue_limit;
}

void Liveness::follow_answer(const Answer& answer, const Limits& limits) {
  AppRecord& app = memory_.app;
  const bool no_listener = memory_.has_seen_listener && app.listener_ids.front() == 0;
  const bool refused = answer.kind == Kind::refused || (no_listener && answer.kind != Kind::unasked);
  if (refused && app.started) {
    const auto ids = app.listener_ids;
    forget_app();
    app.listener_ids = ids;
  }
  app.last_answer = refused ? Kind::refused : answer.kind;
  app.last_took = refused ? 0s : answer.took;
  verdict_.evidence.last_answer = describe(answer);
  if (refused || answer.kind == Kind::unasked) return;

  note_progress("its last health request was answered");
  app.progressed_while_late = answer.took >= limits.patience();
  app.since_answer = answer.took;
  app.has_passed = app.has_passed || answer.kind == Kind::pass;
}

void Liveness::follow_traffic(const Observation& seen, const Limits& limits, Time now) {
  AppRecord& app = memory_.app;
  const Traffic& traffic = verdict_.evidence.traffic = tracker_.compare(*seen.sockets, now, app.since_answer);
  // An app that has closed its listener may go on serving old connections, and is gone all the same.
  if (traffic.progress() && app.listener_ids.front() != 0 && app.last_answer != Kind::refused) {
    note_progress(describe(traffic));
    if (seen.waited) app.progressed_while_late = true;
  }
  if (traffic.transferring) note_sign_of_life("it is moving data for a client");
  if (traffic.calling_out) note_sign_of_life("it is calling another service");
  // It has to last through the pause before the app's next try.
  if (traffic.refused_by_dependency) app.refusal_excuses = limits.hung_after;
  if (seen.slots) app.slots_finding = app.slots.read(*seen.slots, traffic);
}

void Liveness::find_blame(const Observation& seen) {
  Evidence& evidence = verdict_.evidence;
  // A check that never passed may only be set up wrongly, and must not turn liveness off.
  evidence.database_outage = seen.database == DatabaseHealth::down && memory_.database_has_passed;
  evidence.blame = evidence.database_outage               ? "the database is down"
                   : evidence.traffic.awaiting_dependency ? "the app is waiting for a dependency"
                   : memory_.app.refusal_excuses > 0s     ? "a dependency refuses the app's connections"
                                                          : "";
}

// Time is charged by how things stood at the step before; this step's evidence may then set a clock back.
void Liveness::run_clocks(const Observation& seen, Duration elapsed) {
  AppRecord& app = memory_.app;
  app.since_progress += elapsed;
  app.refusal_excuses = std::max<Duration>(0s, app.refusal_excuses - elapsed);
  if (is_unrecovered(seen)) app.clock(Reason::never_recovered) += elapsed;
  if (!verdict_.evidence.blame.empty() || (living_state_ == State::unknown && !seen.waited)) return;

  if (!app.started) {
    app.clock(Reason::gone) += elapsed;
    return;
  }
  const Duration unanswered = std::min(elapsed, seen.waited.value_or(0s));
  app.clock(Reason::hung) += unanswered;
  app.clock(Reason::stuck) += unanswered;
  if (app.reports_failure) app.clock(Reason::self_reported) += elapsed;
  if (app.slots_finding == SlotLedger::Finding::leaked) app.clock(Reason::slots_leaked) += elapsed;
}

void Liveness::note_progress(std::string what) {
  AppRecord& app = memory_.app;
  app.started = true;
  app.since_progress = app.clock(Reason::hung) = app.clock(Reason::stuck) = app.clock(Reason::gone) = 0s;
  memory_.reprieves = 0;
  verdict_.evidence.progress = std::move(what);
  verdict_.evidence.sign_of_life.clear();
}

void Liveness::note_sign_of_life(std::string_view what) {
  memory_.app.clock(Reason::hung) = 0s;
  verdict_.evidence.sign_of_life = what;
}

State Liveness::living_state(const Observation& seen, const Limits& limits) const {
  const AppRecord& app = memory_.app;
  const Evidence& evidence = verdict_.evidence;
  if (app.last_answer == Kind::unasked && seen.waited < limits.patience()) return State::unknown;
  if (!app.started) return State::starting;
  // An app that is slow to fail is still failing, not stalled between its errors.
  const bool failed = app.last_answer == Kind::fail || app.last_answer == Kind::dropped;
  if (failed && seen.waited < app.last_took * 2 + limits.patience()) return State::failing;
  if (!evidence.late && app.last_answer == Kind::pass) {
    return limits.max_lag && seen.lag > limits.max_lag ? State::busy : State::healthy;
  }
  if (evidence.database_outage) return State::waiting;
  const bool recent = app.since_progress < busy_window(limits) || !seen.waited;
  if (recent && app.progressed_while_late) return State::busy;
  if (!evidence.blame.empty()) return State::waiting;
  // With peers, `stalled` takes a pod out of the Service, so the first slow request gets the benefit of the
  // doubt.
  return recent && limits.has_peers ? State::busy : State::stalled;
}

std::optional<Duration> Liveness::limit_for(Reason reason, const Limits& limits) const {
  switch (reason) {
    case Reason::hung:
      return verdict_.evidence.sockets_visible ? std::optional(limits.hung_after) : std::nullopt;
    case Reason::stuck:
    case Reason::slots_leaked: return limits.stuck_after;
    case Reason::gone: return limits.start_within;
    case Reason::self_reported:  // an app that has never passed anything may still be booting
      return memory_.app.has_passed ? limits.hung_after : std::max(limits.hung_after, limits.start_within);
    case Reason::never_recovered:
      if (!limits.unready_after) return std::nullopt;
      return std::chrono::duration_cast<Duration>(*limits.unready_after * (1 + jitter_ / 4));
  }
  return std::nullopt;
}

// A clock at its limit kills only on evidence taken at this very step.
bool Liveness::may_condemn(Reason reason, const Observation& seen) const {
  const Evidence& evidence = verdict_.evidence;
  if (seen.database == DatabaseHealth::checking && memory_.database_has_passed) return false;
  switch (reason) {
    case Reason::hung:
    case Reason::stuck:
      return evidence.blame.empty() &&
             (!evidence.sockets_visible || (seen.sockets && evidence.traffic.compared));
    case Reason::gone: return evidence.blame.empty();
    case Reason::self_reported: return seen.self_report && seen.self_report->kind != Kind::unasked;
    case Reason::never_recovered: return true;
    case Reason::slots_leaked: return seen.slots && memory_.app.slots_finding == SlotLedger::Finding::leaked;
  }
  return false;
}

void Liveness::judge(const Observation& seen, const Limits& limits) {
  AppRecord& app = memory_.app;
  const bool blamed = !verdict_.evidence.blame.empty();
  if (!app.reports_failure || blamed) app.clock(Reason::self_reported) = 0s;
  if (app.slots_finding == SlotLedger::Finding::none) app.clock(Reason::slots_leaked) = 0s;
  if (!is_unrecovered(seen)) app.clock(Reason::never_recovered) = 0s;

  verdict_.countdown.reset();
  const auto death_before = std::exchange(app.death, std::nullopt);
  for (size_t i = 0; i < reason_names.size(); ++i) {
    const auto reason = static_cast<Reason>(i);
    const auto limit = limit_for(reason, limits);
    if (!limit || app.clock(reason) == 0s) continue;
    const Countdown countdown{reason, app.clock(reason), *limit, blamed && reason != Reason::never_recovered};
    if (countdown.elapsed >= *limit &&
        (death_before == reason || (!app.death && may_condemn(reason, seen)))) {
      app.death = reason;
      verdict_.countdown = countdown;
    }
    const auto left = [](const Countdown& clock) { return clock.limit - clock.elapsed; };
    if (!app.death && (!verdict_.countdown || left(countdown) < left(*verdict_.countdown)))
      verdict_.countdown = countdown;
  }
  // Every request starts these two clocks; that is no countdown until it is late.
  if (!app.death && !verdict_.evidence.late && verdict_.countdown &&
      verdict_.countdown->reason <= Reason::stuck) {
    verdict_.countdown.reset();
  }
}

// The restart of an app that never listened leaves no trace in the sockets. So once enough probes have failed
// for a kubelet to act, the next run gets its own start_within. Each time takes twice the probes, for a
// kubelet that needs more.
void Liveness::reprieve_if_restarted(const Observation& seen, const Limits& limits) {
  AppRecord& app = memory_.app;
  const uint64_t fresh = seen.failed_probes - std::exchange(failed_probes_, seen.failed_probes);
  app.failed_probes = app.death == Reason::gone ? app.failed_probes + fresh : 0;
  const bool told = app.failed_probes >= uint64_t{5} << std::min(memory_.reprieves, 8);
  if (!told || verdict_.evidence.listening || app.clock(Reason::gone) < limits.start_within + 30s) return;
  ++memory_.reprieves;
  app.death.reset();
  app.clock(Reason::gone) = 0s;
  verdict_.countdown.reset();
}

bool Liveness::is_unrecovered(const Observation& seen) const {
  return seen.database == DatabaseHealth::up &&
         (living_state_ == State::failing || living_state_ == State::waiting ||
          living_state_ == State::stalled);
}

}  // namespace stillalive

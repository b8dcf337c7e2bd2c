#include "observe/plan.hpp"

#include <algorithm>

namespace stillalive {
namespace {

constexpr size_t most_open = 3;  // each holds a place in the app's accept queue, even once closed

Time listeners_due(const Logbook& log, const Verdict& verdict, const Limits& limits) {
  return log.listeners_seen + limits.period() * (verdict.state == State::healthy ? 6 : 1);
}

// With very many connections, look less often: a dump takes at most a hundredth of a core.
Time sample_due(const Logbook& log, const Limits& limits) {
  if (!log.sampled) return {};
  const Duration period = limits.period();
  return *log.sampled + std::clamp(log.sample_cost * 100, limits.max_wait ? period / 2 : period,
                                   std::max(period, limits.hung_after / 10));
}

// While all seems well, a dump takes at most a fifth of a millicore. Only a setting makes it take more.
Time glance_due(const Logbook& log, const Limits& limits, bool probe_is_waiting) {
  if (limits.max_wait && probe_is_waiting)
    return log.last_sampled + std::max(log.sample_cost * 100, limits.period() / 4);
  return log.last_sampled +
         std::clamp(log.sample_cost * 5000, limits.glance_period(), limits.unanswered_after.value_or(1h) / 2);
}

// Soon at first, since most apps accept at once, and then less and less often.
Time acceptance_due(const Logbook& log, const Limits& limits) {
  if (!log.unaccepted_since) return Time::max();
  const Time last = std::max(log.acceptance_checked, *log.unaccepted_since);
  return last + std::clamp<Duration>(last - *log.unaccepted_since, 20ms, limits.period());
}

// Listening for closes slows every connection on the node. So in a trouble that lasts, the sidecar listens
// for one spell in five, and whenever the verdict could turn on it.
bool wants_closes(const Logbook& log, const Verdict& verdict, const Limits& limits, Time now) {
  const Duration spell =
      std::max({limits.hung_after * 2, limits.stuck_after / 3, limits.longest_retry_pause()});
  return verdict.at_stake || (now - log.sampling_since.value_or(now)) / spell % 5 == 0;
}

// The next moment at which a request's waiting changes something.
Time next_threshold(Time asked, Duration late_after, Time now) {
  if (now - asked >= late_after) return Time::max();
  return asked + (now - asked < late_after / 2 ? late_after / 2 : late_after) + 100us;
}

struct Cadence {
  Duration interval, timeout;
  Duration while_open = interval;  // the interval while a request is open
};

// On the ladder a route is asked as often as the kubelet would ask it, but a late request is not given up.
Ask plan_like_kubelet(const RequestLog& log, Cadence cadence, bool probe_is_waiting, const Limits& limits,
                      Time now) {
  Time due =
      log.last_asked + (log.open.empty() ? cadence.interval : std::max(cadence.while_open, cadence.timeout));
  // Such a request never reached the app, so it is no load.
  if (log.open.empty() && (log.last_kind == Answer::Kind::refused || log.last_kind == Answer::Kind::unasked))
    due = std::min(due, log.last_answered + limits.period());
  if (probe_is_waiting) due = log.open.empty() ? now : std::min(due, log.open.back() + limits.late_after());

  const Time oldest = log.open.empty() ? now : log.open.front();
  Ask ask{.now = due <= now, .next = due <= now ? now + cadence.interval : due};
  if (ask.now || !log.open.empty()) {
    ask.next = std::min({ask.next, next_threshold(oldest, cadence.timeout, now),
                         next_threshold(oldest, limits.late_after(), now)});
  }
  if (!ask.now || log.open.size() < most_open) return ask;
  // The oldest is the patient one. Of the others, only one whose author would have given it up gives way.
  for (size_t i = 1; i < most_open && now - log.open[i] >= cadence.timeout; ++i) ask.in_place_of = i;
  ask.now = ask.in_place_of && !log.youngest_is_queued;
  return ask;
}

// give_up_after outlasts a restart, so the next run is dead until it passes. It must not lose any of the time
// that its author allowed to a long interval.
Cadence liveness_cadence(const RequestLog& log, const Verdict& verdict, const Settings& settings) {
  const Limits& limits = settings.limits;
  const bool hurry =
      verdict.state == State::dead && verdict.booting && log.open.empty() && !settings.observe_only;
  // On a shared route, readiness probes make their own requests once the last is late by their measure.
  return {std::min(limits.liveness_period, hurry ? limits.period() * 5 : longest_duration),
          limits.prompt_within(), limits.liveness_interval.value_or(limits.liveness_period)};
}

Ask plan_health(const Logbook& logbook, const Verdict& verdict, bool probe_is_waiting,
                const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  const RequestLog& log = logbook.health;
  const Duration late_after = limits.late_after();
  // Peers need to know within a second whether a pod has room.
  if ((limits.ladder() || limits.max_wait) && !limits.has_peers) {
    const Cadence cadence = settings.liveness_url ? Cadence{settings.app_interval, late_after}
                                                  : liveness_cadence(log, verdict, settings);
    return plan_like_kubelet(log, cadence, probe_is_waiting && !limits.max_wait, limits, now);
  }
  if (log.open.empty()) {
    // Ask sooner while there is a change to catch: a start, the end of a late spell, or a loop that has
    // stopped.
    const bool eager = verdict.grounds.late || verdict.state == State::starting ||
                       verdict.state == State::unknown || logbook.canary_waited >= late_after;
    const Time due =
        log.last_answered + std::min(settings.liveness_url ? settings.app_interval : limits.liveness_period,
                                     eager ? limits.period() : 24h);
    if (probe_is_waiting || due <= now) return {.now = true, .next = next_threshold(now, late_after, now)};
    return {.next = eager ? due : std::min(due, now + late_after - logbook.canary_waited)};
  }
  // One that is not yet late is shared. A late one may be lost, so a few follow it.
  const Duration age = now - log.last_asked;
  const Time next = next_threshold(log.open.front(), late_after, now);
  if (log.open.size() < most_open) return {.now = age >= late_after, .next = next};
  const Duration lost_after = std::max(late_after, std::min(limits.period() * 5, limits.hung_after / 3));
  return {age >= lost_after && !log.youngest_is_queued, most_open - 1, next};
}

Ask plan_liveness(const RequestLog& log, const Verdict& verdict, const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  if (!settings.liveness_url) return {};
  if (limits.ladder())
    return plan_like_kubelet(log, liveness_cadence(log, verdict, settings), false, limits, now);
  if (verdict.state == State::starting) return {};
  if (!log.open.empty()) return {.now = log.waited(now) > limits.hung_after, .in_place_of = 0};
  const bool fails = log.last_kind && log.last_kind != Answer::Kind::pass;
  const Time due = log.last_answered + limits.liveness_interval.value_or(std::min(
                                           settings.app_interval, limits.period() * (fails ? 1 : 5)));
  return due <= now ? Ask{.now = true} : Ask{.next = due};
}

// While the app is late the canary flies whatever the settings say, as a sign of life.
std::optional<Duration> canary_interval(const Verdict& verdict, const Settings& settings) {
  std::optional<Duration> interval = settings.lag_url ? std::nullopt : settings.lag_interval;
  if (settings.app_url->scheme == Scheme::tcp) {
    // Nobody knows what such a port speaks, and each bare connection may be a line in the app's log.
    if (settings.limits.ladder()) return interval;
    if (!interval) interval = settings.app_interval;
  }
  if (verdict.grounds.late || (settings.limits.ladder() && verdict.grounds.liveness_fails))
    interval = std::min(interval.value_or(24h), settings.limits.period());
  return interval;
}

}  // namespace

Looks plan_looks(const Logbook& log, const Verdict& verdict, const Settings& settings, Time now,
                 bool probe_is_waiting) {
  const Limits& limits = settings.limits;
  Looks looks{.keeps_sampling = verdict.needs_sockets(log.health.waited(now), log.liveness_waited, limits)};
  const bool turned_late =
      log.health.waited(now) >= limits.late_after() && !log.was_late && verdict.state == State::healthy;
  // No probe is answered until the first step is over, so that step takes no dump.
  const bool is_due =
      looks.keeps_sampling && !log.is_first_step && (turned_late || sample_due(log, limits) <= now);
  const bool glances =
      !looks.keeps_sampling && !log.is_first_step && glance_due(log, limits, probe_is_waiting) <= now;
  looks.sockets = is_due || glances || log.has_slot_reading;
  looks.closes = looks.keeps_sampling && wants_closes(log, verdict, limits, now);
  looks.acceptance = acceptance_due(log, limits) <= now;
  looks.listeners = looks.sockets || listeners_due(log, verdict, limits) <= now;
  looks.process = !settings.app_process.empty() && (is_due || now - log.process_seen >= limits.period() * 5);
  return looks;
}

Plan plan_requests(const Logbook& log, const Verdict& verdict, Wishes wishes, const Settings& settings,
                   Time now) {
  const Limits& limits = settings.limits;
  const bool sampling = verdict.needs_sockets(log.health.waited(now), log.liveness_waited, limits);
  const bool trouble = verdict.has_trouble(log.health.waited(now), log.liveness_waited, limits);
  const bool healthy = verdict.state == State::healthy;
  Plan plan{
      .health = plan_health(log, verdict, wishes.probe_is_waiting, settings, now),
      .liveness = plan_liveness(log.liveness, verdict, settings, now),
      .canary_interval = canary_interval(verdict, settings),
      .slots = settings.slots_url && verdict.state != State::starting,
      .database =
          trouble || verdict.doubts_clients || !healthy || limits.on_database_outage == OutagePolicy::unready,
      .peers = limits.has_peers && ((trouble && healthy) || verdict.state == State::busy || wishes.peers)};
  plan.next_step = std::min({now + limits.period(), plan.health.next, plan.liveness.next,
                             acceptance_due(log, limits), listeners_due(log, verdict, limits),
                             sampling || log.sampled ? sample_due(log, limits) : Time::max()});
  return plan;
}

}  // namespace stillalive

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
  return *log.sampled + std::clamp(log.sample_cost * 100, period, std::max(period, limits.hung_after / 10));
}

// The next moment at which a request's waiting changes something.
Time turning_point(Time asked, Duration patience, Time now) {
  if (now - asked >= patience) return Time::max();
  return asked + (now - asked < patience / 2 ? patience / 2 : patience) + 100us;
}

Ask plan_health(const Logbook& logbook, const Verdict& verdict, bool probe_is_waiting,
                const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  const RequestLog& log = logbook.health;
  const Duration patience = limits.patience();
  if (log.open.empty()) {
    // Ask sooner while there is a change to catch: a start, the end of a late spell, or a loop that has
    // stopped.
    const bool eager = verdict.grounds.late || verdict.state == State::starting ||
                       verdict.state == State::unknown || logbook.canary_waited >= patience;
    const Time due = log.last_answered + std::min(settings.app_interval, eager ? limits.period() : 24h);
    if (probe_is_waiting || due <= now) return {.now = true, .next = turning_point(now, patience, now)};
    return {.next = eager ? due : std::min(due, now + patience - logbook.canary_waited)};
  }
  // One that is not yet late is shared. A late one may be lost, so a few follow it.
  const Duration age = now - log.open.back();
  const Time next = turning_point(log.open.front(), patience, now);
  if (log.open.size() < most_open) return {.now = age >= patience, .next = next};
  const Duration lost_after = std::max(patience, std::min(limits.period() * 5, limits.hung_after / 3));
  return {age >= lost_after && !log.youngest_is_queued, most_open - 1, next};
}

Ask plan_liveness(const RequestLog& log, const Verdict& verdict, const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  if (!settings.liveness_url || verdict.state == State::starting) return {};
  if (!log.open.empty()) return {.now = log.waited(now) > limits.hung_after, .in_place_of = 0};
  const bool fails = log.last_kind && log.last_kind != Answer::Kind::pass;
  const Time due = log.last_answered + std::min(settings.app_interval, limits.period() * (fails ? 1 : 5));
  return due <= now ? Ask{.now = true} : Ask{.next = due};
}

// While the app is late the canary flies whatever the settings say, as a sign of life.
std::optional<Duration> canary_interval(const Verdict& verdict, const Settings& settings) {
  std::optional<Duration> interval = settings.lag_url ? std::nullopt : settings.lag_interval;
  if (settings.app_url->scheme == Scheme::tcp && !interval) interval = settings.app_interval;
  if (verdict.grounds.late) interval = std::min(interval.value_or(24h), settings.limits.period());
  return interval;
}

}  // namespace

Looks plan_looks(const Logbook& log, const Verdict& verdict, const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  Looks looks{.keeps_sampling = verdict.needs_sockets(log.health.waited(now), limits)};
  const bool turned_late =
      log.health.waited(now) >= limits.patience() && !log.was_late && verdict.state == State::healthy;
  // No probe is answered until the first step is over, so that step takes no dump.
  const bool is_due =
      looks.keeps_sampling && !log.is_first_step && (turned_late || sample_due(log, limits) <= now);
  looks.sockets = is_due || log.has_slot_reading;
  looks.listeners = looks.sockets || listeners_due(log, verdict, limits) <= now;
  looks.process = !settings.app_process.empty() && (is_due || now - log.process_seen >= limits.period() * 5);
  return looks;
}

Plan plan_requests(const Logbook& log, const Verdict& verdict, Wishes wishes, const Settings& settings,
                   Time now) {
  const Limits& limits = settings.limits;
  const bool sampling = verdict.needs_sockets(log.health.waited(now), limits);
  const bool healthy = verdict.state == State::healthy;
  Plan plan{
      .health = plan_health(log, verdict, wishes.probe_is_waiting, settings, now),
      .liveness = plan_liveness(log.liveness, verdict, settings, now),
      .canary_interval = canary_interval(verdict, settings),
      .slots = settings.slots_url && verdict.state != State::starting,
      .database = sampling || !healthy || limits.on_database_outage == OutagePolicy::unready,
      .peers = settings.peers && ((sampling && healthy) || verdict.state == State::busy || wishes.peers)};
  plan.next_step = std::min({now + limits.period(), plan.health.next, plan.liveness.next,
                             listeners_due(log, verdict, limits),
                             sampling || log.sampled ? sample_due(log, limits) : Time::max()});
  return plan;
}

}  // namespace stillalive

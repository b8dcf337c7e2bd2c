#include "observe/plan.hpp"

#include <algorithm>

namespace stillalive {
namespace {

// requests to a route; each holds a place in the accept queue, even if closed
constexpr size_t most_open = 3;

// How the kubelet would ask one route.
struct Schedule {
  Duration delay, timeout;
  std::optional<Duration> interval;  // without one, the route is asked only for a probe that waits
  Time probed_at;

  // No injected probe has a longer period.
  Duration longest_period() const { return std::max({interval.value_or(0s), timeout + 2s, Duration(5s)}); }
};

Schedule liveness_schedule(const ObserverState& state, const Settings& settings) {
  const Limits& limits = settings.limits;
  const Duration timeout = std::max(limits.prompt_within(), settings.shares_requests() ? limits.budget : 0s);
  return {settings.liveness_delay, timeout, limits.liveness_period, state.liveness.probed_at};
}

Schedule readiness_schedule(const ObserverState& state, const ReadinessNeeds& needs,
                            const Settings& settings) {
  const bool polls = !settings.limits.has_kubelet || settings.observe_only;
  // Only the health request shows the wait of a gRPC app.
  const Duration timeout =
      std::max(settings.limits.budget, settings.app_url->scheme == Scheme::grpc ? needs.longest_wait : 0s);
  return {settings.readiness_delay, timeout,
          needs.interval || !polls ? needs.interval : settings.app_interval, state.health.probed_at};
}

// The earliest time to ask the route since the app last started: no sooner than the kubelet would.
Time opens_at(const Schedule& schedule, const ObserverState& state, const Settings& settings, Time now) {
  if (!settings.limits.has_kubelet) return {};
  if (settings.observe_only)
    return settings.startup_url && !state.startup_has_passed ? Time::max() : state.run_began + schedule.delay;
  const bool is_recent =
      schedule.probed_at > state.run_began && now - schedule.probed_at < schedule.longest_period();
  return is_recent ? schedule.probed_at : Time::max();
}

// Trouble starts halfway to a request's timeout, so that two socket samples exist by the time it is late.
bool has_trouble(const ObserverState& state, const Verdict& verdict, const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  return verdict.troubled ||
         (!verdict.passes_for_kubelet && (state.health.requests.waited(now) >= limits.budget / 2 ||
                                          liveness_waited(state, settings, now) >=
                                              std::min(limits.prompt_within() / 2, limits.hung_after / 4)));
}

bool keeps_sampling(const ObserverState& state, const Verdict& verdict, const ReadinessNeeds& needs,
                    const Settings& settings, Time now) {
  const Measurements& measured = verdict.facts.measured;
  return needs.sampling || measured.old_requests || measured.learns_refusals ||
         has_trouble(state, verdict, settings, now);
}

// When to dump the sockets next. The pause grows with their cost, so that dumps take about 1% of a core in
// trouble. Otherwise they take 0.2 millicores, or up to 1 to keep the metrics fresh, unless a setting needs
// more.
Time sample_due(const ObserverState& state, const ReadinessNeeds& needs, const Limits& limits,
                bool sampling) {
  const Duration period = limits.period(), cost = state.sample_cost;
  if (state.sample_failed) return state.last_sampled + std::max(limits.hung_after, cost * 1000);
  if (sampling && !state.sampling_since) return {};
  if (sampling) {
    return state.last_sampled + std::clamp(cost * 100, needs.sampling_is_close ? period / 2 : period,
                                           std::max(period, limits.longest_lull() / 2));
  }
  if (needs.sample || state.seems_behind)
    return state.last_sampled + std::max(cost * 100, needs.sample ? period / 4 : period * 9 / 10);
  const Duration glance = limits.glance_period();
  const Duration pause = std::max(std::clamp(cost * 5000, glance, glance * 5 / 2), cost * 1000);
  return state.last_sampled + std::min(pause, limits.unanswered_after.value_or(1h) / 2);
}

// Soon at first, since most apps accept at once, and then less and less often.
Time acceptance_due(const ObserverState& state, const Limits& limits) {
  const auto oldest = state.acceptance.oldest();
  if (!oldest) return Time::max();
  const Time last = std::max(state.acceptance.checked(), oldest->asked);
  return last + std::clamp<Duration>(last - oldest->asked, 20ms, limits.period());
}

// Listening for closed sockets slows every connection on the node. So in lasting trouble, listen for a fifth
// of the time, and whenever a missed answer could change the verdict.
bool wants_closes(const ObserverState& state, const Verdict& verdict, const Limits& limits, Time now) {
  const Duration spell =
      std::max({limits.hung_after * 2, limits.stuck_after / 3, limits.longest_retry_pause()});
  return verdict.at_stake || (now - state.sampling_since.value_or(now)) / spell % 5 == 0;
}

class RoutePlanner {
 public:
  RoutePlanner(const RouteState& route, const Verdict& verdict, const Settings& settings, Duration timeout,
               Time now)
      : route_(route), open_(route.requests.open()), verdict_(verdict), settings_(settings), now_(now) {
    ask_.timeout = timeout;
  }

  void poll(const Schedule& schedule, Time opens) {
    if (!schedule.interval) return;
    const RequestLog& log = route_.requests;
    Duration pause = *schedule.interval;
    // Like the kubelet, wait for the last request's answer or timeout.
    if (!open_.empty() && open_.back().asked == log.last_asked()) pause = std::max(pause, schedule.timeout);
    // Retry soon if the request never reached the app: that is no load, and no probe will say when it is up.
    if (open_.empty() && log.was_undelivered() && !settings_.limits.has_kubelet)
      pause = std::min(pause, settings_.limits.period());
    Time due = log.last_asked() + pause;
    if (settings_.limits.has_kubelet && !settings_.observe_only) {
      // A probe that comes a little early makes the request, so that the two stay in step.
      ask_.probe_from = due - std::min<Duration>(pause / 10, 500ms);
      if (schedule.probed_at >= ask_.probe_from) due = now_;
      // Without sock_diag only a probe shows that the app has not been restarted.
      if (!verdict_.facts.listeners && schedule.probed_at <= log.last_asked()) return;
    }
    due_ = std::min(due_, std::max(due, opens));
  }

  // A waiting readiness probe uses an open request that is not yet late, or else gets a new one.
  void serve_waiting_probe() {
    due_ = std::min(due_, open_.empty() ? now_ : open_.back().asked + settings_.limits.budget);
  }

  // Node, uvicorn and nginx drop a half-closed request, so they could never pass late. So one request stays
  // open past its timeout. That can harm an app, so wait until its original probe would have restarted it.
  void allow_late_pass() {
    const Limits& limits = settings_.limits;
    const auto since = verdict_.facts.liveness_failing_since;
    ask_.stays_open = limits.can_restart && (!limits.window || (since && now_ - *since >= *limits.window)) &&
                      std::ranges::none_of(open_, &RequestLog::Request::stays_open);
  }

  Ask finish() {
    for (const auto& request : open_) follow(request);
    ask_.now = due_ <= now_;
    if (ask_.now && open_.size() >= most_open) make_room();
    if (ask_.now) follow({.asked = now_});
    wake_at(due_);
    return ask_;
  }

 private:
  void wake_at(Time time) {
    if (time > now_) ask_.next = std::min(ask_.next, time);
  }

  // Schedules steps at half of each time limit and at its end, and half-closes a request that has timed out.
  void follow(const RequestLog::Request& request) {
    if (request.is_left) return;
    const Limits& limits = settings_.limits;
    for (const Duration limit : {ask_.timeout, limits.budget}) {
      wake_at(request.asked + limit / 2 + 100us);
      wake_at(request.asked + limit + 100us);
    }
    // A request that stays open is given up after stuck_after, unless it is known to be still unread.
    const bool may_be_lost = request.is_read || !verdict_.facts.sockets_visible;
    if (request.stays_open ? may_be_lost && now_ - request.asked > std::max(limits.stuck_after, ask_.timeout)
                           : now_ - request.asked > ask_.timeout)
      ask_.leave.push_back(request.asked);
  }

  // Never close the oldest request, which is the nearest to the head of the app's queue.
  void make_room() {
    for (size_t i = 1; i < open_.size() && !route_.youngest_is_queued; ++i) {
      if (open_[i].is_left || std::ranges::count(ask_.leave, open_[i].asked) > 0) ask_.drop = open_[i].asked;
    }
    ask_.now = ask_.drop.has_value();
    // No request can be made, so probes need not wake the watching thread.
    if (!ask_.now) ask_.probe_from = Time::max();
  }

  const RouteState& route_;
  const std::vector<RequestLog::Request>& open_;
  const Verdict& verdict_;
  const Settings& settings_;
  Time now_, due_ = Time::max();
  Ask ask_;
};

Ask plan_startup(const ObserverState& state, const Verdict& verdict, const Settings& settings, Time now) {
  RoutePlanner route(state.startup, verdict, settings, settings.startup_timeout, now);
  if (settings.observe_only && settings.startup_url && !state.startup_has_passed)
    route.poll({.timeout = settings.startup_timeout, .interval = settings.startup_interval},
               state.run_began + settings.startup_delay);
  return route.finish();
}

}  // namespace

std::optional<Duration> liveness_waited(const ObserverState& state, const Settings& settings, Time now) {
  const RouteState& route = settings.shares_requests() ? state.health : state.liveness;
  return std::max(route.requests.waited(now), state.acceptance.waited());
}

bool is_probed(const ObserverState& state, const Settings& settings, Time now) {
  const Schedule schedule = liveness_schedule(state, settings);
  if (!settings.limits.can_restart) return false;
  if (settings.observe_only) return opens_at(schedule, state, settings, now) <= now;
  return settings.limits.has_kubelet ? now - schedule.probed_at < schedule.longest_period() * 2
                                     : schedule.probed_at != Time();
}

Looks plan_looks(const ObserverState& state, const Verdict& verdict, const ReadinessNeeds& needs,
                 const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  Looks looks{.keeps_sampling = keeps_sampling(state, verdict, needs, settings, now)};
  const bool turned_late = state.health.requests.waited(now) >= limits.budget && !state.was_late &&
                           verdict.state == State::healthy && !state.sample_failed;
  const bool is_due = turned_late || sample_due(state, needs, limits, looks.keeps_sampling) <= now;
  // No probe is answered until the first step is over, so that step takes no dump.
  looks.sockets = (is_due && !state.is_first_step) || (state.has_slot_reading && !state.sample_failed);
  looks.closes = looks.keeps_sampling && wants_closes(state, verdict, limits, now);
  looks.acceptance = acceptance_due(state, limits) <= now;
  // Look before every request, so that an app that has restarted is not asked early.
  looks.listeners = looks.sockets || now - state.listeners_seen >= 50ms ||
                    std::max(state.health.probed_at, state.liveness.probed_at) > state.listeners_seen;
  looks.process =
      !settings.app_process.empty() &&
      now - state.process_seen >= (looks.keeps_sampling ? limits.period() * 9 / 10 : limits.period() * 5);
  return looks;
}

Plan plan_requests(const ObserverState& state, const Verdict& verdict, const ReadinessNeeds& needs,
                   const Settings& settings, Time now) {
  const Limits& limits = settings.limits;
  const Schedule live = liveness_schedule(state, settings),
                 ready = readiness_schedule(state, needs, settings);
  const Time live_opens = limits.can_restart ? opens_at(live, state, settings, now) : Time::max();
  const Time ready_opens = limits.has_kubelet && !settings.has_readiness_probe
                               ? Time::max()
                               : opens_at(ready, state, settings, now);

  RoutePlanner health(state.health, verdict, settings,
                      settings.shares_requests() ? std::max(live.timeout, ready.timeout) : ready.timeout,
                      now);
  RoutePlanner separate(state.liveness, verdict, settings, live.timeout, now);
  RoutePlanner& liveness = settings.shares_requests() ? health : separate;
  health.poll(ready, ready_opens);
  if (needs.answer) health.serve_waiting_probe();
  if (limits.can_restart) liveness.poll(live, live_opens);
  liveness.allow_late_pass();

  const bool doubts_clients = verdict.facts.measured.old_requests >= limits.glance_period() * 7 / 4;
  Plan plan{.health = health.finish(),
            .liveness = separate.finish(),
            .startup = plan_startup(state, verdict, settings, now),
            .lag = std::min(live_opens, ready_opens) <= now ||
                   (verdict.state != State::starting && !settings.observe_only),
            .slots = settings.slots_url && verdict.state != State::starting,
            .database = has_trouble(state, verdict, settings, now) || doubts_clients || needs.database ||
                        (verdict.state != State::healthy && !verdict.passes_for_kubelet),
            .peers = needs.peers};
  const bool sampling = keeps_sampling(state, verdict, needs, settings, now);
  plan.next_step = std::min({now + limits.period(), plan.health.next, plan.liveness.next, plan.startup.next,
                             acceptance_due(state, limits),
                             sampling ? sample_due(state, needs, limits, sampling) : Time::max()});
  return plan;
}

}  // namespace stillalive

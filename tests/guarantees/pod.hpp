#pragma once

#include "app.hpp"
#include "author.hpp"
#include "observe/plan.hpp"
#include "readiness/readiness.hpp"
#include "readiness/waiting_probes.hpp"
#include "verdict/liveness.hpp"

// The real plan, evidence, verdict and readiness on simulated time, between a model app and a model kubelet.
namespace stillalive {

// The sidecar's connections to one route, as RouteRequests keeps them.
struct RouteCalls {
  const Route& route;
  Duration initial_delay;
  RequestLog& log;
  bool only_passes_overtake;
  std::map<Time, Route::Fate> open;
  std::vector<Sent> all;

  void ask(const Ask& ask, App& app, Time now) {
    for (const Time asked : ask.leave) log.leave(asked), app.leave(open.at(asked), now);
    if (ask.drop) log.drop(*ask.drop);
    close_ended();
    app.is_held |= std::ranges::any_of(log.open(), [&](const RequestLog::Request& request) {
      return !request.is_left && now - request.asked > ask.timeout &&
             open.at(request.asked).answered == Time::max();
    });
    if (!ask.now || log.has(now)) return;
    log.add({.asked = now, .stays_open = ask.stays_open});
    all.push_back({now, open[now] = app.ask(route, initial_delay, false, now)});
    log.note_read(now);
  }

  RouteNews take_news(Time now) {
    RouteNews news;
    const auto done =
        std::ranges::find_if(open, [&](const auto& entry) { return entry.second.answered <= now; });
    if (done != open.end())
      news.answer =
          log.end(done->first, {done->second.kind, "HTTP", now - done->first}, only_passes_overtake);
    close_ended();
    news.waited = log.waited(now);
    return news;
  }

  Time next_answer() const {
    Time next = Time::max();
    for (const auto& [asked, fate] : open) next = std::min(next, fate.answered);
    return next;
  }
  void close_ended() {
    std::erase_if(open, [&](const auto& entry) { return !log.has(entry.first); });
  }
};

struct Setup {
  const Author& author;
  const Injected& injected;
  const Route &health_route, &liveness_route;
  Habits habits;
  bool follows_redirects = true;
  double jitter = 0;
};

class Pod {
  ObserverState state_;

 public:
  struct Restart {
    Time container_started, at;
    std::string message;
  };

  Pod(const Setup& setup, Noise noise)
      : health{setup.health_route, setup.author.readiness.value_or(setup.author.liveness).delay,
               state_.health.requests, setup.injected.settings.shares_requests()},
        liveness{setup.liveness_route, setup.author.liveness.delay, state_.liveness.requests, true},
        setup_(setup),
        settings_(setup.injected.settings),
        noise_(noise),
        rule_(setup.jitter) {
    start_container();
  }

  void run_until(Time end) {
    while (now_ < end) {
      if (now_ >= kill_at_) restart();
      if (now_ >= next_livez_) probe_liveness();
      if (now_ >= next_readyz_) probe_readiness();
      const Time next_step = step();
      now_ = std::min(
          {next_step, kill_at_, next_livez_, next_readyz_, health.next_answer(), liveness.next_answer()});
    }
  }

  RouteCalls health, liveness;
  std::vector<Sent> redirected;
  std::vector<Restart> restarts;
  int prompt_passes_called_unready = 0;
  bool was_wedged = false;

 private:
  const Limits& limits() const { return settings_.limits; }

  void restart() {
    restarts.push_back({app_.began(), now_, last_message_});
    for (RouteCalls* calls : {&health, &liveness}) {
      for (auto& [asked, fate] : calls->open) fate = {now_, Answer::Kind::dropped};
    }
    start_container();
  }

  void start_container() {
    const Injected& injected = setup_.injected;
    app_ = App(setup_.habits, now_);
    failures_ = 0;
    kill_at_ = Time::max();
    next_livez_ = now_ + injected.livez.delay + 100ms;
    next_readyz_ = injected.readyz ? now_ + injected.readyz->delay + 1ms : Time::max();
    ++listener_;
  }

  void probe_liveness() {
    using Result = LivenessProbe::Result;
    const Timing& probe = setup_.injected.livez;
    const Verdict& verdict = rule_.judge.verdict();
    const bool redirects = verdict.action == LivenessAction::redirect && setup_.follows_redirects;
    bool passes = verdict.action == LivenessAction::pass;
    probe_ = {redirects ? Result::redirected : passes ? Result::passed : Result::failed};
    state_.liveness.probed_at = now_;
    Duration took = 1ms;
    if (redirects) {
      const auto fate = app_.ask(liveness.route, liveness.initial_delay, true, now_);
      redirected.push_back({now_, fate});
      passes = fate.kind == Answer::Kind::pass && fate.answered <= now_ + probe.timeout;
      took = std::min(fate.answered - now_, probe.timeout);
    }
    failures_ = passes ? 0 : failures_ + 1;
    next_livez_ = failures_ < probe.failures ? now_ + probe.period : Time::max();
    if (failures_ == probe.failures) kill_at_ = now_ + took, last_message_ = verdict.message;
  }

  // The kubelet makes one at a time, and /readyz waits for the app's answer for up to the budget.
  void probe_readiness() {
    state_.health.probed_at = now_;
    const bool is_fresh = probes_.add(limits(), now_);
    const Duration took = std::min(health.route.fate(now_).answered - now_, limits().budget);
    next_readyz_ = now_ + std::max(setup_.injected.readyz->period, is_fresh ? 0s : took);
  }

  ReadinessNeeds needs() const {
    return readiness_.needs(rule_.judge.verdict(), probes_.any(now_), limits());
  }

  void look_at_listeners() {
    const Time last_look = std::exchange(state_.listeners_seen, now_);
    if (now_ - last_look >= 500ms && noise_.replaces_listener()) ++listener_;
    if (std::exchange(seen_listener_, listener_) == listener_ || !noise_.visible()) return;
    state_.run_began = last_look;
    for (RouteCalls* calls : {&health, &liveness}) calls->log.note_new_listener(), calls->close_ended();
  }

  Observation observe() {
    const Looks looks = plan_looks(state_, rule_.judge.verdict(), needs(), settings_, now_);
    if (looks.listeners) look_at_listeners();
    Observation seen{.is_sampling = looks.keeps_sampling,
                     .health = health.take_news(now_),
                     .is_probed = is_probed(state_, settings_, now_),
                     .probe = std::exchange(probe_, std::nullopt)};
    seen.liveness = settings_.shares_requests() ? seen.health : liveness.take_news(now_);
    if (seen.health.answer && seen.health.answer->kind == Answer::Kind::replaced) seen.health.answer.reset();
    if (noise_.visible()) seen.listeners = Listeners{.ids = {seen_listener_}};
    noise_.add_to(seen, looks.sockets, looks.closes, now_);
    if (looks.sockets)
      state_.last_sampled = now_, state_.sampling_since = state_.sampling_since.value_or(now_);
    if (!looks.keeps_sampling) state_.sampling_since.reset();
    state_.was_late = seen.health.waited >= limits().budget;
    state_.is_first_step = false;
    return seen;
  }

  Time step() {
    const Observation seen = observe();
    probes_.note(seen, limits(), now_);
    const Verdict& verdict = rule_.step(seen, limits(), now_);
    const bool ready = readiness_.decide(verdict, seen.database, std::nullopt, limits(), now_).ready;
    const auto& answer = seen.health.answer;
    if (answer && answer->kind == Answer::Kind::pass && answer->took < limits().budget && !ready)
      ++prompt_passes_called_unready;

    const Plan plan = plan_requests(state_, verdict, needs(), settings_, now_);
    if (plan.lag && settings_.lag_interval) app_.connect_and_close();
    app_.is_held = false;
    liveness.ask(plan.liveness, app_, now_);
    health.ask(plan.health, app_, now_);
    was_wedged |= app_.is_wedged();
    probes_.settle(verdict, false, limits(), settings_.max_age, now_);
    return std::max(plan.next_step, now_ + 1us);
  }

  Setup setup_;
  const Settings& settings_;
  Noise noise_;
  Liveness rule_;
  Readiness readiness_{1};
  WaitingProbes probes_;
  Time now_ = dawn, next_livez_, next_readyz_, kill_at_;
  App app_{{}, dawn};
  std::optional<LivenessProbe> probe_;
  std::string last_message_;
  uint64_t listener_ = 0, seen_listener_ = 1;
  int64_t failures_ = 0;
};

}  // namespace stillalive

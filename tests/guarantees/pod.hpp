#pragma once

#include "author.hpp"
#include "observe/plan.hpp"
#include "readiness/readiness.hpp"
#include "verdict/liveness.hpp"

// The real plan, evidence, verdict and readiness on simulated time, between a model app and a model kubelet.
namespace stillalive {

// The sidecar's requests to one route, kept as RouteRequests keeps them.
struct RouteCalls {
  struct Made {
    Time asked;
    Route::Fate fate;
  };

  const Route& route;
  bool patient;
  RequestLog log;
  std::vector<Made> open, all;

  void ask(const Ask& ask, Time now) {
    if (!ask.now) return;
    if (ask.in_place_of) open.erase(open.begin() + static_cast<ptrdiff_t>(*ask.in_place_of));
    all.push_back(open.emplace_back(Made{now, route.fate(now)}));
    log.last_asked = now;
    write_log();
  }

  RouteNews take_news(Time now) {
    RouteNews news;
    const auto done = std::ranges::find_if(open, [&](const Made& made) { return made.fate.answered <= now; });
    if (done != open.end()) {
      news.answer = Answer{done->fate.kind, "HTTP", now - done->asked};
      log.last_answered = now;
      log.last_kind = done->fate.kind;
      open.erase(patient && done->fate.kind != Answer::Kind::pass ? done : open.begin(), done + 1);
      write_log();
    }
    news.waited = log.waited(now);
    return news;
  }

  Time next_answer() const {
    Time next = Time::max();
    for (const Made& made : open) next = std::min(next, made.fate.answered);
    return next;
  }
  void abandon_all() { open = {}, log = {}; }
  void write_log() {
    log.open.clear();
    for (const Made& made : open) log.open.push_back(made.asked);
  }
};

class Pod {
 public:
  struct Restart {
    Time container_started, at;
    std::string message;
  };

  Pod(const Injected& injected, const Route& health_route, const Route& liveness_route, Noise noise,
      double jitter)
      : health{health_route, !injected.settings.liveness_url},
        liveness{liveness_route, true},
        injected_(injected),
        noise_(noise),
        rule_(jitter) {
    start_container();
  }

  // Returns early at a restart, if that is to end the run.
  void run_until(Time end, bool past_restarts) {
    while (now_ < end && (past_restarts || restarts.empty())) {
      if (now_ >= next_livez_) probe_liveness();
      if (now_ >= next_readyz_) probe_readiness();
      now_ = std::min({step(), next_livez_, next_readyz_, health.next_answer(), liveness.next_answer()});
    }
  }
  Time now() const { return now_; }

  RouteCalls health, liveness;
  std::vector<Restart> restarts;
  int prompt_passes_called_unready = 0;

 private:
  const Limits& limits() const { return injected_.settings.limits; }

  void start_container() {
    container_started_ = now_;
    failures_ = 0;
    next_livez_ = now_ + injected_.livez.delay;
    next_readyz_ = injected_.readyz ? now_ + injected_.readyz->delay : Time::max();
    replace_listener();
  }

  void replace_listener() {
    ++listener_;
    if (!noise_.visible()) return;
    health.abandon_all();
    liveness.abandon_all();
  }

  void probe_liveness() {
    probed_ = true;
    next_livez_ += injected_.livez.period;
    const Verdict& verdict = rule_.judge.verdict();
    failures_ = verdict.state == State::dead ? failures_ + 1 : 0;
    if (failures_ < injected_.livez.failures) return;
    restarts.push_back({container_started_, now_, verdict.message});
    start_container();
  }

  // The kubelet makes one at a time, and /readyz waits for the app's answer for up to the budget.
  void probe_readiness() {
    const bool has_fresh_answer = now_ < fresh_until_;
    if (!has_fresh_answer) probe_until_ = now_ + limits().late_after();
    const Duration took = std::min(health.route.fate(now_).answered - now_, limits().budget);
    next_readyz_ = now_ + std::max(injected_.readyz->period, has_fresh_answer ? 0s : took);
  }

  const Logbook& logbook() {
    log_.health = health.log;
    log_.liveness = liveness.log;
    log_.liveness_waited = (limits().has_liveness_url ? liveness : health).log.waited(now_);
    return log_;
  }

  Observation observe() {
    const Looks looks = plan_looks(logbook(), rule_.judge.verdict(), injected_.settings, now_);
    if (looks.listeners && noise_.replaces_listener()) replace_listener();
    Observation seen{.health = health.take_news(now_), .probed = probed_};
    seen.liveness = limits().has_liveness_url ? liveness.take_news(now_) : seen.health;
    if (noise_.visible()) seen.listeners = Listeners{.ids = {listener_}};
    noise_.add_to(seen, looks.sockets, looks.closes, now_);
    if (looks.listeners) log_.listeners_seen = now_;
    if (looks.sockets) log_.sampled = now_, log_.sampling_since = log_.sampling_since.value_or(now_);
    if (!looks.keeps_sampling) log_.sampled = log_.sampling_since = std::nullopt;
    log_.was_late = seen.health.waited >= limits().late_after();
    log_.is_first_step = false;
    return seen;
  }

  Time step() {
    const Observation seen = observe();
    const Verdict& verdict = rule_.step(seen, limits(), now_);
    const bool ready = readiness_.decide(verdict, seen.database, std::nullopt, limits(), now_).ready;
    if (const auto& answer = seen.health.answer; answer && answer->took < limits().late_after()) {
      probe_until_ = {};
      fresh_until_ = now_ + injected_.settings.max_age;
      if (answer->kind == Answer::Kind::pass && !ready) ++prompt_passes_called_unready;
    }
    const Plan plan = plan_requests(logbook(), verdict, {now_ < probe_until_}, injected_.settings, now_);
    health.ask(plan.health, now_);
    liveness.ask(plan.liveness, now_);
    return std::max(plan.next_step, now_ + 1us);
  }

  const Injected& injected_;
  Noise noise_;
  Liveness rule_;
  Readiness readiness_{1};
  Logbook log_;
  Time now_ = dawn, container_started_, next_livez_, next_readyz_, probe_until_, fresh_until_;
  uint64_t listener_ = 0;
  int64_t failures_ = 0;
  bool probed_ = false;
};

}  // namespace stillalive

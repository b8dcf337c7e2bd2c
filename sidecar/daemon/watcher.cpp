#include "daemon/watcher.hpp"

#include "base/format.hpp"
#include "daemon/redirect_targets.hpp"
#include "daemon/steering.hpp"
#include "report/summary.hpp"
#include "verdict/explain.hpp"

namespace stillalive {
namespace {

Handover::Memory inherited(const Handover& handover) {
  const auto* memory = handover.memory.load();
  return memory != nullptr ? *memory : Handover::Memory{};
}

}  // namespace

Watcher::Watcher(Network& network, Counters& counters, SharedState& shared, Handover& handover, Hooks hooks)
    : network_(network),
      counters_(counters),
      shared_(shared),
      handover_(handover),
      hooks_(std::move(hooks)),
      instance_(fmt::format("{:08x}{:08x}", entropy_(), entropy_())),
      observer_(network, counters, instance_, entropy_(), [this] { step(); }),
      liveness_(std::uniform_real_distribution<>()(entropy_), inherited(handover).liveness),
      readiness_(entropy_(), inherited(handover).readiness),
      deaths_(liveness_.judge.memory().run.death),
      phase_(inherited(handover).phase),
      elapsed_(inherited(handover).elapsed) {}

void Watcher::configure(const std::shared_ptr<const Settings>& settings) {
  if (settings_ && settings_->app_url->server != settings->app_url->server) {
    liveness_.reader.watch_another_app();
    liveness_.judge.forget_app();
  }
  if (database_server_.update(*settings)) liveness_.reader.check_another_database();
  if (settings_ && (settings_->liveness_url != settings->liveness_url ||
                    settings_->slots_metric != settings->slots_metric)) {
    liveness_.reader.start_sources_afresh();
    liveness_.judge.forget_liveness_route();
  }
  const bool was_bypassed = settings_ && settings_->bypass;
  settings_ = settings;
  redirects_ = std::make_shared<const RedirectTargets>(redirect_targets(*settings));
  probes_.forget_decision();
  log::configure(settings->log_level, settings->log_format);
  observer_.configure(settings);
  steer(was_bypassed);
}

void Watcher::steer(bool was_bypassed) {
  const Time now = Clock::now();
  const auto before = std::exchange(
      steering_, std::make_shared<const Steering>(steering_of(*settings_, handover_.hold, now)));
  if (steering_->problems != before->problems) {
    for (const auto& problem : steering_->problems)
      log::write(log::Level::error, "bad annotation, so no annotated setting changed: " + problem);
  }
  if (steering_->held_until != before->held_until && steering_->holds(now))
    log::warn(fmt::format("hold: no restart for {}", describe(steering_->held_until - now)));
  if (settings_->bypass != was_bypassed)
    log::warn(was_bypassed ? "the bypass has ended" : "bypass: the probes follow the app's own routes");
}

void Watcher::on_probe() {
  const Time now = Clock::now();
  observer_.note_readiness_probe(now);
  // The app may have answered since the serving thread posted this probe.
  probes_.add(settings_->limits, now) ? hooks_.on_settled() : step();
}

ReadinessNeeds Watcher::needs(Time now) const {
  return readiness_.needs(liveness_.judge.verdict(), probes_.any(now), settings_->limits);
}

Observation Watcher::observe(Time now) {
  const Verdict& last = liveness_.judge.verdict();
  observer_.note_probes(probe_news_, now);
  Observation seen = observer_.observe(plan_looks(observer_.state(), last, needs(now), *settings_, now), now);
  // Simulate the kubelet's probe, so that the rule counts a restart as it would in enforce mode.
  if (settings_->observe_only)
    seen.probe = {last.reason ? LivenessProbe::Result::failed : LivenessProbe::Result::passed};
  if (hooks_.on_observation) hooks_.on_observation(seen, now);
  return seen;
}

void Watcher::step() {
  ++handover_.steps_taken;
  hooks_.before_step(Clock::now());
  probe_news_ = shared_.take_news();
  const Time now = Clock::now();
  const Limits& limits = settings_->limits;

  Observation seen = observe(now);
  probes_.note(seen, limits, now);
  threads_.note(seen);
  const DatabaseHealth database = seen.database;
  const Verdict& verdict = liveness_.step(std::move(seen), limits, now);
  const ReadinessDecision readiness = readiness_.decide(verdict, database, observer_.peers(), limits, now,
                                                        std::chrono::system_clock::now().time_since_epoch());

  const Plan plan = plan_requests(observer_.state(), verdict, needs(now), *settings_, now);
  const Time next = observer_.act(plan, verdict.state, now);
  const bool awaits_database = database != DatabaseHealth::down && observer_.is_checking_database();
  const bool settled = probes_.settle(verdict, awaits_database, limits, settings_->max_age, now);
  publish(assess(verdict, readiness, now), readiness, plan);
  if (settled) hooks_.on_settled();
  network_.loop.set_alarm(next, [this] { step(); });
}

void Watcher::announce(const Verdict& verdict) const {
  const bool dead = verdict.state == State::dead;
  const bool calm = verdict.state == State::healthy || verdict.state == State::starting;
  log::write(dead   ? log::Level::error
             : calm ? log::Level::info
                    : log::Level::warn,
             log_line(verdict, settings_->observe_only, probe_news_.liveness_at != Time(), is_held_),
             name(verdict.state), dead ? name(*verdict.reason) : "");
}

bool Watcher::redirects_readiness(const ReadinessDecision& readiness, Time now) const {
  return readiness.may_redirect &&
         now - probe_news_.readiness_redirected_at < settings_->app_interval * 2 + settings_->limits.budget;
}

Probing Watcher::probing(const Verdict& verdict, const ReadinessDecision& readiness, Time now) {
  const Settings& settings = *settings_;
  const ObserverState& state = observer_.state();
  const bool readiness_is_probed = now - state.health.probed_at < settings.app_interval * 2 + 5s;
  const bool runs = !settings.limits.can_restart
                        ? readiness_is_probed || settings.observe_only
                        : is_probed(state, settings, now) ||
                              (!settings.limits.has_kubelet && verdict.state != State::starting);
  return {.liveness = runs,
          .readiness = readiness_is_probed,
          .redirects = settings.has_readiness_probe ? redirects_readiness(readiness, now)
                                                    : probe_news_.redirects_are_followed};
}

Assessment Watcher::assess(const Verdict& verdict, const ReadinessDecision& readiness, Time now) {
  Assessment assessment{.verdict = verdict, .at = now, .wall_time = std::chrono::system_clock::now()};
  observer_.describe(assessment, now);
  const bool seems_hung = verdict.state == State::stalled || verdict.state == State::waiting ||
                          verdict.state == State::dead || verdict.facts.measured.unanswered > 0s;
  assessment.threads = threads_.explain(seems_hung, *settings_, now);
  if (!assessment.threads.empty()) assessment.verdict.message += "; " + assessment.threads;
  phase_.note(verdict, probing(verdict, readiness, now), settings_->limits, now);
  assessment.phase = phase_;
  elapsed_.note(verdict, condition_of(assessment, readiness), readiness.ready, now);
  assessment.elapsed = elapsed_;
  return assessment;
}

void Watcher::publish(Assessment assessment, const ReadinessDecision& readiness, const Plan& plan) {
  const Verdict& verdict = liveness_.judge.verdict();
  const Time now = assessment.at;
  handover_.memory.store([&](Handover::Memory& memory) {
    memory = {liveness_.memory(), readiness_.memory(), phase_, elapsed_};
  });
  if (std::exchange(is_held_, steering_->holds(now)) && !is_held_) log::warn("the hold has ended");
  if (journal_.note(assessment)) announce(assessment.verdict);
  if (const auto reason = deaths_.note(verdict, probe_news_.redirects_are_followed && redirects_->liveness))
    ++counters_.deaths.at(static_cast<size_t>(*reason));
  if (const auto state = restarts_.note(verdict, now))
    ++counters_.app_restarts.at(static_cast<size_t>(*state));
  const bool unanswered = verdict.facts.measured.unanswered > 0s;
  if (!std::exchange(said_unanswered_, unanswered) && unanswered)
    log::warn(describe_unanswered(verdict.facts));
  if (std::exchange(ready_message_, readiness.why) != readiness.why && !readiness.why.empty()) {
    log::info(fmt::format("{}: {}", readiness.ready ? "ready" : "not ready", readiness.why));
  }
  shared_.publish(std::make_shared<const Report>(
      Report{.assessment = std::move(assessment),
             .readiness = readiness,
             .ready_until = probes_.fresh_until(),
             .settled_at = probes_.settled_at(),
             .liveness_request_due = (settings_->shares_requests() ? plan.health : plan.liveness).probe_from,
             .redirects = redirects_,
             .redirects_readiness = redirects_readiness(readiness, now),
             .limits = settings_->limits,
             .observe_only = settings_->observe_only,
             .steering = steering_,
             .app_url = settings_->shown.at("app.url").front(),
             .instance = instance_,
             .counters = counters_,
             .history = journal_.history()}));
}

}  // namespace stillalive

#include "process/watcher.hpp"

#include "base/format.hpp"

namespace stillalive {
namespace {

Handover::Memory inherited(const Handover& handover) {
  const auto* memory = handover.memory.load();
  return memory != nullptr ? *memory : Handover::Memory{};
}

}  // namespace

Watcher::Watcher(Network& network, Counters& counters, Noticeboard& board, Handover& handover, Hooks hooks)
    : network_(network),
      counters_(counters),
      board_(board),
      handover_(handover),
      hooks_(std::move(hooks)),
      instance_(fmt::format("{:08x}{:08x}", entropy_(), entropy_())),
      observer_(network, counters, instance_, entropy_(), [this] { step(); }),
      liveness_(std::uniform_real_distribution<>()(entropy_), inherited(handover).liveness),
      readiness_(entropy_(), inherited(handover).readiness),
      inherits_death_(liveness_.memory().app.death.has_value()) {}

void Watcher::configure(const std::shared_ptr<const Settings>& settings) {
  if (settings_ && settings_->app_url->server != settings->app_url->server) liveness_.watch_another_app();
  if (settings_ && settings_->database != settings->database) liveness_.check_another_database();
  if (settings_ && (settings_->liveness_url != settings->liveness_url ||
                    settings_->slots_metric != settings->slots_metric)) {
    liveness_.forget_self_reports();
  }
  settings_ = settings;
  ready_until_ = {};
  log::configure(settings->log_level, settings->log_format);
  observer_.configure(settings);
}

void Watcher::on_probe() {
  const Time now = Clock::now();
  if (now < ready_until_) return hooks_.on_settled();  // the answer came while the probe was on its way here
  probe_until_ = now + settings_->limits.patience();
  if (!observer_.waited(now)) step();
}

void Watcher::step() {
  ++handover_.watching_turns;
  hooks_.before_step(Clock::now());
  const Time now = Clock::now();
  const Limits& limits = settings_->limits;

  Observation seen = observer_.observe(liveness_.wants_sockets(observer_.waited(now), limits), now);
  seen.failed_probes = board_.failed_liveness_probes;
  if (hooks_.on_observation) hooks_.on_observation(seen, now);
  const Verdict& verdict = liveness_.step(seen, limits, now);
  const DrainDecision readiness = readiness_.decide(verdict, seen.database, observer_.peers(), limits, now);
  handover_.memory.store(
      [&](Handover::Memory& memory) { memory = {liveness_.memory(), readiness_.memory()}; });

  if (seen.answer && seen.answer->took < limits.patience()) {
    unsettled_answer_ = now;
    probe_until_ = {};
  }
  const Time next = observer_.act(attention_for(verdict, now), now);
  const bool settled = settle(verdict, seen.database, now);
  publish(verdict, readiness, now);
  if (settled) hooks_.on_settled();
  network_.loop.set_alarm(std::min(next, now + limits.period()), [this] { step(); });
}

Attention Watcher::attention_for(const Verdict& verdict, Time now) const {
  const Limits& limits = settings_->limits;
  const bool suspicious = liveness_.wants_sockets(observer_.waited(now), limits);
  return {.state = verdict.state,
          .late = verdict.evidence.late.has_value(),
          .sockets = suspicious,
          .database = suspicious || verdict.state != State::healthy ||
                      limits.on_database_outage == OutagePolicy::unready,
          .peers = (suspicious && verdict.state == State::healthy) || verdict.state == State::busy ||
                   readiness_.wants_peers(),
          .probe_is_waiting = now < probe_until_};
}

// An answer in good time settles the probes that wait, once the database has been heard where the policy
// asks.
bool Watcher::settle(const Verdict& verdict, DatabaseHealth database, Time now) {
  const OutagePolicy policy = settings_->limits.on_database_outage;
  const bool database_decides = policy == OutagePolicy::unready ||
                                (policy == OutagePolicy::stay_ready && verdict.state == State::failing);
  if (verdict.evidence.late) ready_until_ = {};
  if (!unsettled_answer_) return false;
  if (database_decides && database != DatabaseHealth::down && observer_.is_checking_database()) {
    ready_until_ = {};
    return false;
  }
  ready_until_ = *std::exchange(unsettled_answer_, std::nullopt) + settings_->max_age;
  settled_at_ = now;
  return true;
}

void Watcher::announce(const Verdict& verdict) const {
  const bool dead = verdict.state == State::dead;
  const bool calm = verdict.state == State::healthy || verdict.state == State::starting;
  std::string line = fmt::format("{}: {}", name(verdict.state), verdict.message);
  if (dead) {
    const Evidence& evidence = verdict.evidence;
    line += fmt::format(
        "; accept queue {} of {}, {} requests waiting, {} abandoned; {}", evidence.queue_length,
        evidence.queue_limit, evidence.traffic.backlog.waiting, evidence.traffic.backlog.abandoned,
        settings_->observe_only ? "would restart, but mode is observe" : "failing /livez to restart it");
  }
  log::write(dead   ? log::Level::error
             : calm ? log::Level::info
                    : log::Level::warn,
             line, name(verdict.state), dead ? name(*verdict.reason) : "");
}

void Watcher::publish(const Verdict& verdict, DrainDecision readiness, Time now) {
  Finding finding{.verdict = verdict, .at = now, .wall_time = std::chrono::system_clock::now()};
  observer_.describe(finding, now);
  if (journal_.note(finding, settings_->lag_interval.has_value())) {
    announce(verdict);
    if (verdict.reason && !inherits_death_) ++counters_.deaths.at(static_cast<size_t>(*verdict.reason));
    inherits_death_ = false;
  }
  if (std::exchange(ready_message_, readiness.why) != readiness.why && !readiness.why.empty()) {
    log::info(fmt::format("{}: {}", readiness.ready ? "ready" : "not ready", readiness.why));
  }
  board_.publish(std::make_shared<const Report>(Report{.finding = std::move(finding),
                                                       .ready = readiness.ready,
                                                       .ready_message = readiness.why,
                                                       .ready_until = ready_until_,
                                                       .settled_at = settled_at_,
                                                       .limits = settings_->limits,
                                                       .observe_only = settings_->observe_only,
                                                       .app_url = settings_->shown.at("app.url").front(),
                                                       .instance = instance_,
                                                       .counters = counters_,
                                                       .history = journal_.history()}));
}

}  // namespace stillalive

#include "observe/observer.hpp"

#include <ctime>

namespace stillalive {
namespace {

constexpr Duration lag_memory = 3s;  // of readiness.max_lag: long enough to bridge the gaps between stalls

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Observer::Observer(Network& network, Counters& counters, const std::string& instance, uint32_t seed,
                   const std::function<void()>& on_news)
    : network_(network),
      counters_(counters),
      on_news_(on_news),
      health_(network, counters.checks, [this](Answer answer) { on_health_answer(std::move(answer)); }),
      liveness_(network, liveness_counts_,
                [this](Answer answer) {
                  news_.liveness.answer = std::move(answer);
                  on_news_();
                }),
      lag_(network, counters.lags, [this](Answer::Kind kind) { on_canary(kind); }),
      slots_(network,
             [this](const SlotReading& reading) {
               news_.slots = reading;
               on_news_();
             }),
      database_(network, counters, on_news),
      peers_(network, instance, seed, on_news) {}

void Observer::configure(std::shared_ptr<const Settings> settings) {
  const auto before = std::exchange(settings_, std::move(settings));
  const Settings& now = *settings_;
  // The requests under way stay if they can: a hung app's clocks run from them.
  if (before &&
      (before->app_url->server != now.app_url->server || before->app_url->scheme != now.app_url->scheme)) {
    health_.abandon_all();
    closes_on_canary_ = false;
  }
  if (before && before->liveness_url != now.liveness_url) liveness_.abandon_all();
  if (!before || before->database != now.database || before->database_writable != now.database_writable) {
    database_.configure(now);
  }
  lag_.stop();
  slots_.stop();
  health_.ask_again_soon();
  liveness_.ask_again_soon();
  log_.listeners_seen = {};
}

const Logbook& Observer::logbook(Time now) {
  log_.health = health_.log();
  log_.health.youngest_is_queued = request_queued_ && listeners_ && listeners_->ids.size() == 1;
  log_.liveness = liveness_.log();
  log_.canary_waited = lag_.window().pending(now);
  log_.has_slot_reading = news_.slots.has_value();
  return log_;
}

void Observer::on_health_answer(Answer answer) {
  const bool in_time = answer.took < settings_->limits.patience();
  if (in_time && answer.kind == Answer::Kind::pass && settings_->app_url->scheme != Scheme::tcp) {
    lag_.note_overtaken(Clock::now() - answer.took);
  }
  log_.listeners_seen = {};  // so that an answer is credited to the listener that gave it
  news_.health.answer = std::move(answer);
  on_news_();
}

void Observer::on_canary(Answer::Kind kind) {
  // If the sidecar could not ask, the silence is not the app's.
  news_.canary_answered = kind != Answer::Kind::refused;
  if (kind == Answer::Kind::pass && !settings_->lag_url) closes_on_canary_ = true;
  if (kind != Answer::Kind::pass) log_.listeners_seen = {};
  on_news_();
}

void Observer::look_at_listeners(Time now) {
  const auto before = std::exchange(listeners_, sockets_.listeners(settings_->app_url->server.port));
  log_.listeners_seen = now;
  if (!listeners_ && !std::exchange(said_no_sockets_, true)) {
    log::warn(
        "no socket evidence: sock_diag is refused or too old here, so only liveness.stuck_after applies");
  }
  if (!before || !listeners_ || listeners_->ids.empty() ||
      std::ranges::find_first_of(listeners_->ids, before->ids) != listeners_->ids.end()) {
    return;
  }
  // A new app: what was asked of the old one says nothing about it.
  if (news_.health.answer && news_.health.answer->kind != Answer::Kind::pass) news_.health.answer.reset();
  health_.abandon_all();
  liveness_.abandon_all();
  lag_.stop();
  slots_.stop();
  closes_on_canary_ = false;
}

void Observer::sample_sockets(Time now) {
  const Settings& settings = *settings_;
  const PortMap ports{settings.app_url->server.port, settings.app_ports, settings.dependency_ports,
                      settings.listen.port};
  const Duration cpu_before = thread_cpu_time();
  auto dump =
      sockets_.sample(ports, network_.own_sockets, health_.late_ports(settings.limits.patience(), now));
  request_queued_ = dump && dump->youngest_is_queued;
  if (dump) news_.sockets = std::move(dump->sample);
  // A dump that fails is missing evidence, even though the listeners can be seen.
  if (!dump) listeners_.reset();
  log_.sampled = now;
  log_.sample_cost = thread_cpu_time() - cpu_before;
}

void Observer::look_at_process(Time now) {
  const ProcessReport& report = process_.look(settings_->app_process, now);
  log_.process_seen = now;
  news_.process_running = report.running;
  if (!report.visible && state_ != State::starting && !std::exchange(said_no_process_, true)) {
    log::warn(
        "no process matches app.process (does the pod share its PID namespace?); going on with sockets "
        "alone");
  }
}

Observation Observer::observe(const Looks& looks, Time now) {
  const Limits& limits = settings_->limits;
  const bool was_frozen = now - std::exchange(last_observed_, now) > limits.period() * 2;
  if (was_frozen) lag_.stop();

  if (looks.listeners) look_at_listeners(now);
  if (looks.sockets) sample_sockets(now);
  if (looks.process) look_at_process(now);
  if (!looks.keeps_sampling) {
    sockets_.rest();
    log_.sampled.reset();
    request_queued_ = false;
  }
  news_.listeners = listeners_;
  news_.health.waited = health_.log().waited(now);
  news_.liveness.waited = liveness_.log().waited(now);
  news_.lag = lag_.window().worst(now, lag_memory);
  news_.database = database_.take_health();
  log_.was_late = news_.health.waited >= limits.patience();
  log_.is_first_step = false;
  return std::exchange(news_, {});
}

Time Observer::act(const Plan& plan, State state, Time now) {
  const Settings& settings = *settings_;
  if (state == State::failing && state_ != State::failing) database_.ask_afresh(now);
  state_ = state;

  // The canary goes first, so that it does not time our own request.
  Time next = std::min(plan.next_step, lag_.poll(settings, plan.canary_interval, now));
  if (plan.health.now) {
    // The kernel completes a connection for a hung app too. So once an app has shown that it closes on a
    // canary, that is the question put to it.
    const bool as_canary = settings.app_url->scheme == Scheme::tcp && closes_on_canary_;
    health_.ask({.kind = as_canary ? Request::Kind::canary : Request::Kind::probe,
                 .url = *settings.app_url,
                 .headers = settings.app_headers},
                plan.health.in_place_of);
  }
  if (plan.liveness.now)
    liveness_.ask({.url = *settings.liveness_url, .headers = settings.liveness_headers},
                  plan.liveness.in_place_of);
  if (plan.slots) {
    const int own_requests =
        counters_.checks.in_flight + liveness_counts_.in_flight + (lag_.has_request_open() ? 1 : 0);
    next = std::min(next, slots_.poll(settings, own_requests, now));
  }
  next = std::min(next, database_.poll(settings, plan.database, now));
  if (plan.peers) {
    const HostPort peers{settings.peers->host,
                         settings.peers->port != 0 ? settings.peers->port : settings.listen.port};
    return std::min(next, peers_.poll(peers, now));
  }
  peers_.rest();
  return next;
}

void Observer::describe(Assessment& assessment, Time now) const {
  assessment.lag = lag_.window();
  assessment.database = database_.report(*settings_, now);
  if (!settings_->app_process.empty()) assessment.process = process_.report();
  if (const auto& poll = peers_.latest()) {
    assessment.peers = {poll->asked, static_cast<int>(poll->reports.size()),
                        static_cast<int>(std::ranges::count(poll->reports, true, &PeerReport::healthy))};
  }
}

}  // namespace stillalive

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
      on_news_(on_news),
      sockets_(uint64_t{std::random_device()()} << 32 | seed),
      routes_(
          network, counters.checks, [this](const Answer& answer) { on_health_answer(answer); }, on_news),
      lag_(network, counters.lags, [this](Answer::Kind kind, bool quick) { on_canary(kind, quick); }),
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
  routes_.configure(settings_);
  if (!before || before->database != now.database || before->database_writable != now.database_writable) {
    database_.configure(now);
  }
  lag_.stop();
  slots_.stop();
  log_.listeners_seen = {};
}

const Logbook& Observer::logbook(Time now) {
  routes_.write(log_, now);
  log_.canary_waited = lag_.window().pending(now);
  log_.has_slot_reading = news_.slots.has_value();
  return log_;
}

void Observer::on_health_answer(const Answer& answer) {
  const bool in_time = answer.took < settings_->limits.late_after();
  if (in_time && answer.kind == Answer::Kind::pass && settings_->app_url->scheme != Scheme::tcp) {
    lag_.note_overtaken(Clock::now() - answer.took);
  }
  if (answer.kind == Answer::Kind::pass) has_front_end_ = answer.from_front_end;
  log_.listeners_seen = {};  // so that an answer is credited to the listener that gave it
}

void Observer::on_canary(Answer::Kind kind, bool quick) {
  // If the sidecar could not ask, the silence is not the app's.
  news_.canary_answered = kind != Answer::Kind::refused;
  if (kind == Answer::Kind::pass && !settings_->lag_url) routes_.note_canary_closed();
  if (kind != Answer::Kind::pass) log_.listeners_seen = {};
  // While all is well it can wait for the next step, which halves the steps of an idle sidecar.
  if (!quick || state_ != State::healthy || log_.sampled) on_news_();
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
  routes_.begin_afresh();
  lag_.stop();
  slots_.stop();
}

void Observer::sample_sockets(const Looks& looks, Time now) {
  const Settings& settings = *settings_;
  const PortMap ports{settings.app_url->server.port, settings.app_ports, settings.dependency_ports,
                      settings.listen.port};
  const Duration cpu_before = thread_cpu_time();
  auto dump = sockets_.sample(
      ports, network_.own_sockets,
      {routes_.late_port(now), looks.closes, settings.limits.ladder() && looks.keeps_sampling});
  // With SO_REUSEPORT each listener has a queue of its own, and another request may fare better.
  const bool one_queue = dump && listeners_ && listeners_->ids.size() == 1;
  routes_.note_queued(one_queue ? dump->queued : std::vector<uint16_t>{});
  if (dump) news_.sockets = std::move(dump->sample);
  // A dump that fails is missing evidence, even though the listeners can be seen.
  if (!dump) listeners_.reset();
  log_.sampling_since = log_.sampling_since.value_or(now);
  log_.sampled = log_.last_sampled = now;
  log_.sample_cost = thread_cpu_time() - cpu_before;
}

void Observer::look_at_process(Time now) {
  const ProcessReport& report = process_.look(*settings_, now);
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
  if (looks.sockets) sample_sockets(looks, now);
  if (looks.acceptance) routes_.check_acceptance(sockets_, now);
  if (looks.process) look_at_process(now);
  if (!looks.keeps_sampling) {
    sockets_.rest();
    log_.sampled.reset();
    log_.sampling_since.reset();
    routes_.note_queued({});
  }
  news_.listeners = listeners_;
  routes_.take_news(news_, now);
  news_.canary_waited = lag_.window().pending(now);
  news_.lag = lag_.window().worst(now, lag_memory);
  news_.multiplexed = settings_->app_url->scheme == Scheme::grpc;
  news_.database = database_.take_health();
  log_.was_late = news_.health.waited >= limits.late_after();
  log_.is_first_step = false;
  return std::exchange(news_, {});
}

Time Observer::act(const Plan& plan, State state, Time now) {
  const Settings& settings = *settings_;
  if (state == State::failing && state_ != State::failing) database_.ask_afresh(now);
  state_ = state;

  // The canary goes first, so that it does not time our own request.
  Time next = std::min(plan.next_step, lag_.poll(settings, plan.canary_interval, now));
  routes_.ask(plan, now);
  if (plan.slots) {
    const int own_requests = routes_.in_flight() + (lag_.has_request_open() ? 1 : 0);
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

void Observer::describe(Assessment& assessment, Time now) {
  assessment.lag = lag_.settled_window(now);
  // A front end takes the canary itself, and so do gRPC's own threads.
  if (!has_front_end_ && settings_->app_url->scheme != Scheme::grpc)
    assessment.utilization = lag_.utilization(assessment.verdict.grounds.request_wait, now);
  assessment.database = database_.report(*settings_, now);
  if (!settings_->app_process.empty()) assessment.process = process_.report();
  if (const auto& poll = peers_.latest()) {
    assessment.peers = {poll->asked, static_cast<int>(poll->reports.size()),
                        static_cast<int>(std::ranges::count(poll->reports, true, &PeerReport::healthy))};
  }
}

}  // namespace stillalive

#include "observe/observer.hpp"

#include "protocol/proc.hpp"

namespace stillalive {
namespace {

constexpr Duration lag_memory = 3s;  // for readiness.max_lag: covers the gaps between repeated stalls

}  // namespace

Observer::Observer(Network& network, Counters& counters, const std::string& instance, uint32_t seed,
                   const std::function<void()>& on_news)
    : network_(network),
      on_news_(on_news),
      sockets_(uint64_t{std::random_device()()} << 32 | seed),
      routes_(network, state_, counters.checks,
              {[this](const Outcome& outcome) { on_health_answer(outcome.answer); },
               [this](Time asked, const ReadProgress& progress) { on_read(asked, progress); }, on_news}),
      lag_(network, counters.lags, [this](Answer::Kind kind, bool quick) { on_lag_sample(kind, quick); }),
      slots_(network,
             [this](const SlotReading& reading) {
               news_.slots = reading;
               on_news_();
             }),
      database_(network, counters, on_news),
      peers_(network, instance, seed, on_news) {
  state_.run_began = Clock::now();
}

void Observer::configure(std::shared_ptr<const Settings> settings) {
  const auto before = std::exchange(settings_, std::move(settings));
  const Settings& now = *settings_;
  routes_.configure(settings_);
  if (!before || before->database != now.database || before->database_writable != now.database_writable)
    database_.configure(now);
  lag_.configure(now);
  slots_.stop();
  listeners_are_due_ = true;
}

void Observer::note_probes(const ProbeNews& news, Time now) {
  state_.liveness.probed_at = news.liveness_at;
  if (news.liveness_result) news_.probe = {*news.liveness_result, now - news.liveness_at};
  for (const Redirect& redirect : news.redirects) sockets_.expect(redirect);
}

const ObserverState& Observer::state() {
  routes_.update_state();
  state_.has_slot_reading = news_.slots.has_value();
  state_.seems_behind =
      !settings_->lag_interval && (lag_.was_slow() || (listeners_ && listeners_->queue_length > 0));
  return state_;
}

// Does not wake the watcher: its next step is a second away at most.
void Observer::on_read(Time asked, const ReadProgress& progress) {
  news_.request_read |= progress.is_read;
  lag_.note_request(asked, progress);
}

void Observer::on_health_answer(const Answer& answer) {
  const bool in_time = answer.took < settings_->limits.budget;
  if (in_time && answer.kind == Answer::Kind::pass && settings_->app_url->scheme != Scheme::tcp) {
    lag_.note_overtaken(Clock::now() - answer.took);
  }
  if (answer.kind == Answer::Kind::pass) has_front_end_ = answer.from_front_end;
  listeners_are_due_ = true;  // so that an answer is credited to the listener that gave it
}

void Observer::on_lag_sample(Answer::Kind kind, bool quick) {
  // A sample that failed in the sidecar counts as answered too, since the app is not to blame.
  news_.canary_answered = kind != Answer::Kind::refused;
  listeners_are_due_ |= kind != Answer::Kind::pass;
  // A quick sample of a healthy app can wait for the next step, which halves an idle sidecar's steps.
  if (!quick || app_state_ != State::healthy || state_.sampling_since) on_news_();
}

void Observer::look_at_listeners(Time now) {
  const auto before = std::exchange(listeners_, sockets_.listeners(settings_->app_url->server.port));
  const Time last_look = std::exchange(state_.listeners_seen, now);
  if (!listeners_ && !std::exchange(said_no_sockets_, true)) {
    log::warn(
        "no socket evidence: sock_diag is refused or too old here, so only liveness.stuck_after applies");
  }
  if (!before || !listeners_ || before->ids == listeners_->ids ||
      std::ranges::find_first_of(listeners_->ids, before->ids) != listeners_->ids.end()) {
    return;
  }
  // The listener was replaced, so the app may have restarted, and must not be asked before the kubelet would
  // ask it. That happened between two looks. Assume the earlier time, so that a probe since then counts, but
  // the later one in observe mode, so that the initial delay does not end early.
  state_.run_began = settings_->observe_only ? now : last_look;
  state_.startup_has_passed = false;
  if (listeners_->ids.empty()) return;
  routes_.note_new_listener();
  lag_.stop();
  slots_.stop();
}

void Observer::sample_sockets(const Looks& looks, Time now) {
  const Settings& settings = *settings_;
  const PortMap ports{settings.app_url->server.port, settings.app_ports, settings.dependency_ports,
                      settings.listen.port};
  const Duration cpu_before = thread_cpu_time();
  auto dump = sockets_.sample(ports, network_.own_sockets,
                              {routes_.late_port(now), looks.closes, looks.keeps_sampling});
  // With SO_REUSEPORT each listener has a queue of its own, and another request may fare better.
  const bool one_queue = dump && listeners_ && listeners_->ids.size() == 1;
  routes_.note_queued(one_queue ? dump->queued : std::vector<uint16_t>{});
  if (dump) lag_.note_clients(news_.sockets.emplace(std::move(dump->sample)), now);
  if (std::exchange(state_.sample_failed, !dump) != !dump && listeners_) {
    dump ? log::info("socket evidence is back")
         : log::warn(
               "no socket evidence: a dump of the sockets failed, or takes more CPU time than the sidecar "
               "can spare; probes follow the app's routes, and only liveness.stuck_after applies");
  }
  state_.sampling_since = state_.sampling_since.value_or(now);
  state_.last_sampled = now;
  state_.sample_cost = thread_cpu_time() - cpu_before;
}

void Observer::look_at_process(Time now) {
  const ProcessReport& report = process_.look(*settings_, now);
  state_.process_seen = now;
  news_.process_running = report.running;
  if (!report.visible && app_state_ != State::starting && !std::exchange(said_no_process_, true)) {
    log::warn(
        "no process matches app.process (does the pod share its PID namespace?); going on with sockets "
        "alone");
  }
}

Observation Observer::observe(const Looks& looks, Time now) {
  const Limits& limits = settings_->limits;
  const bool was_frozen = now - std::exchange(last_observed_, now) > limits.period() * 2;
  if (was_frozen) lag_.stop();

  if (std::exchange(listeners_are_due_, false) || looks.listeners) look_at_listeners(now);
  if (looks.sockets) sample_sockets(looks, now);
  if (looks.acceptance) routes_.check_acceptance(sockets_, now);
  if (looks.process) look_at_process(now);
  news_.is_sampling = looks.keeps_sampling && !state_.sample_failed;
  if (!news_.is_sampling) {
    sockets_.rest();
    state_.sampling_since.reset();
    routes_.note_queued({});
  }
  news_.listeners = listeners_;
  routes_.take_news(news_, now);
  if (const auto& answer = news_.liveness.answer;
      answer && answer->kind == Answer::Kind::pass && now - counted_failures_at_ >= limits.period()) {
    news_.failed_connects = read_failed_connects(read_start("/proc/net/snmp", 8192).value_or(""));
    counted_failures_at_ = now;
  }
  news_.lacks_samples = state_.sample_failed;
  news_.is_probed = is_probed(state_, *settings_, now);
  news_.unread_for = std::max(news_.unread_for, lag_.recent().pending(now));
  news_.lag = lag_.recent().worst(now, lag_memory).value_or(0s);
  news_.multiplexed = settings_->app_url->scheme == Scheme::grpc;
  news_.database = database_.take_health();
  state_.was_late = news_.health.waited >= limits.budget;
  state_.is_first_step = false;
  return std::exchange(news_, {});
}

Time Observer::act(const Plan& plan, State app_state, Time now) {
  const Settings& settings = *settings_;
  if (app_state == State::failing && app_state_ != State::failing) database_.ask_afresh(now);
  app_state_ = app_state;

  // The canary goes first, so that it does not time our own request.
  Time next = std::min(plan.next_step, plan.lag ? lag_.poll(settings, now) : Time::max());
  routes_.ask(plan, now);
  if (plan.slots) {
    const int own_requests = routes_.in_flight() + (lag_.has_request_open() ? 1 : 0);
    next = std::min(next, slots_.poll(settings, own_requests, now));
  }
  next = std::min(next, database_.poll(settings, plan.database, now));
  if (plan.peers) return std::min(next, peers_.poll(settings, now));
  peers_.rest();
  return next;
}

void Observer::describe(Assessment& assessment, Time now) {
  assessment.lag = lag_.settled(now);
  // A front end reads at once whatever the app does, and so do gRPC's own threads.
  if (!has_front_end_ && settings_->app_url->scheme != Scheme::grpc)
    assessment.utilization = lag_.utilization(assessment.verdict.facts.measured.request_wait, now);
  assessment.database = database_.report(*settings_, now);
  if (!settings_->app_process.empty()) assessment.process = process_.report();
  if (const auto& poll = peers_.latest()) {
    assessment.peers = {poll->asked, static_cast<int>(poll->reports.size()),
                        static_cast<int>(std::ranges::count(poll->reports, true, &PeerReport::healthy))};
  }
}

}  // namespace stillalive

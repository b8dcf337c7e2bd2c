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
      requests_(network, counters, [this](Answer answer) { on_answer(std::move(answer)); }),
      lag_(network, counters.lags,
           [this](Answer::Kind kind) {
             // If the sidecar could not ask, the silence is not the app's.
             news_.canary_answered = kind != Answer::Kind::refused;
             if (kind == Answer::Kind::pass && !settings_->lag_url) closes_on_canary_ = true;
             if (kind != Answer::Kind::pass) next_listeners_ = {};
             on_news_();
           }),
      self_reports_(
          network,
          [this](const Answer& answer) {
            news_.self_report = answer;
            news_.canary_answered = answer.kind == Answer::Kind::pass;
            on_news_();
          },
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
    requests_.abandon_all();
    closes_on_canary_ = false;
  }
  if (!before || before->database != now.database || before->database_writable != now.database_writable) {
    database_.configure(now);
  }
  lag_.stop();
  self_reports_.stop();
  last_answer_at_ = next_listeners_ = {};
}

void Observer::on_answer(Answer answer) {
  last_answer_at_ = Clock::now();
  const bool in_time = answer.took < settings_->limits.patience();
  if (in_time && answer.kind == Answer::Kind::pass && settings_->app_url->scheme != Scheme::tcp) {
    lag_.note_overtaken(last_answer_at_ - answer.took);
  }
  // So that an answer is credited to the listener that gave it.
  next_listeners_ = {};
  news_.answer = std::move(answer);
  on_news_();
}

void Observer::look_at_listeners(Time now) {
  const auto before = std::exchange(listeners_, sockets_.listeners(settings_->app_url->server.port));
  next_listeners_ = now + settings_->limits.period() * (state_ == State::healthy ? 6 : 1);
  if (!listeners_ && !std::exchange(said_no_sockets_, true)) {
    log::warn(
        "no socket evidence: sock_diag is refused or too old here, so only liveness.stuck_after applies");
  }
  if (!before || !listeners_ || listeners_->ids.empty() ||
      std::ranges::find_first_of(listeners_->ids, before->ids) != listeners_->ids.end()) {
    return;
  }
  // A new app: what was asked of the old one says nothing about it.
  if (news_.answer && news_.answer->kind != Answer::Kind::pass) news_.answer.reset();
  requests_.abandon_all();
  lag_.stop();
  self_reports_.stop();
  last_answer_at_ = {};
  closes_on_canary_ = false;
}

void Observer::sample_sockets(Time now) {
  const Settings& settings = *settings_;
  const PortMap ports{settings.app_url->server.port, settings.app_ports, settings.dependency_ports,
                      settings.listen.port};
  const Duration cpu_before = thread_cpu_time();
  auto dump =
      sockets_.sample(ports, network_.own_sockets, requests_.late_ports(settings.limits.patience(), now));
  request_queued_ = dump && dump->youngest_is_queued;
  if (dump) news_.sockets = std::move(dump->sample);
  // With very many connections, look less often: a dump takes at most a hundredth of a core.
  const Duration period = settings.limits.period();
  next_sample_ = now + std::clamp((thread_cpu_time() - cpu_before) * 100, period,
                                  std::max(period, settings.limits.hung_after / 10));
}

void Observer::look_at_process(Time now) {
  const ProcessReport& report = process_.look(settings_->app_process, now);
  last_process_look_ = now;
  news_.process_running = report.running;
  if (!report.visible && state_ != State::starting && !std::exchange(said_no_process_, true)) {
    log::warn(
        "no process matches app.process (does the pod share its PID namespace?); going on with sockets "
        "alone");
  }
}

Observation Observer::observe(bool wants_sockets, Time now) {
  const Limits& limits = settings_->limits;
  const bool is_first = last_observed_ == Time();  // no probe is answered until it is over, so no dump yet
  const bool was_frozen = now - std::exchange(last_observed_, now) > limits.period() * 2;
  if (was_frozen) lag_.stop();

  const bool late = waited(now) >= limits.patience();
  const bool turned_late = !std::exchange(has_sampled_late_, late) && late && state_ == State::healthy;
  const bool samples =
      news_.slots || (wants_sockets && !is_first && (turned_late || next_sample_.value_or(now) <= now));
  if (samples || next_listeners_ <= now) look_at_listeners(now);
  if (samples) sample_sockets(now);
  if (!wants_sockets) {
    sockets_.rest();
    next_sample_.reset();
    request_queued_ = false;
  }
  if (!settings_->app_process.empty() &&
      ((samples && wants_sockets) || now - last_process_look_ >= limits.period() * 5)) {
    look_at_process(now);
  }
  // A dump that fails is missing evidence, even though the listeners can be seen.
  if (samples && !news_.sockets) listeners_.reset();
  news_.listeners = listeners_;
  news_.waited = waited(now);
  news_.lag = lag_.window().worst(now, lag_memory);
  news_.database = database_.take_health();
  return std::exchange(news_, {});
}

Time Observer::ask_app(const Attention& attention, Time now) {
  const Settings& settings = *settings_;
  const Duration patience = settings.limits.patience();
  const Duration period = settings.limits.period();
  // Ask sooner while there is a change to catch: a start, the end of a late spell, or a loop that has
  // stopped.
  const bool eager = attention.late || state_ == State::starting || state_ == State::unknown ||
                     lag_.window().pending(now) >= patience;
  const Time due =
      last_answer_at_ + (eager ? std::min(settings.app_interval, period) : settings.app_interval);
  if (waited(now) || attention.probe_is_waiting || due <= now) {
    // The kernel completes a connection for a hung app too. So once an app has shown that it closes on a
    // canary, that is the question put to it.
    const bool as_canary = settings.app_url->scheme == Scheme::tcp && closes_on_canary_;
    // A request in the one accept queue is not lost, and another would only fill that queue.
    const bool cannot_be_lost = request_queued_ && listeners_ && listeners_->ids.size() == 1;
    requests_.ask({.kind = as_canary ? Request::Kind::canary : Request::Kind::probe,
                   .url = *settings.app_url,
                   .headers = settings.app_headers},
                  patience,
                  cannot_be_lost ? std::nullopt
                                 : std::optional(std::max(
                                       patience, std::min(period * 5, settings.limits.hung_after / 3))),
                  now);
  }
  // The moments at which waiting changes something.
  const auto age = waited(now);
  if (!age)
    return lag_.window().pending(now) > 0s && !eager
               ? std::min(due, now + patience - lag_.window().pending(now))
               : due;
  if (*age >= patience) return Time::max();
  return now - *age + (*age < patience / 2 ? patience / 2 : patience) + 100us;
}

Time Observer::act(const Attention& attention, Time now) {
  const Settings& settings = *settings_;
  if (attention.state == State::failing && state_ != State::failing) database_.ask_afresh(now);
  state_ = attention.state;

  // The canary goes first, so that it does not time our own request.
  Time next = lag_.poll(settings, attention.late, now);
  next = std::min({next, ask_app(attention, now), next_listeners_, next_sample_.value_or(Time::max())});
  if (attention.sockets && !next_sample_) next = now;
  if (state_ != State::starting) {
    next = std::min(next, self_reports_.poll(
                              settings, counters_.checks_in_flight + (lag_.has_request_open() ? 1 : 0), now));
  }
  next = std::min(next, database_.poll(settings, attention.database, now));
  if (settings.peers && attention.peers) {
    const HostPort peers{settings.peers->host,
                         settings.peers->port != 0 ? settings.peers->port : settings.listen.port};
    return std::min(next, peers_.poll(peers, now));
  }
  peers_.rest();
  return next;
}

void Observer::describe(Finding& finding, Time now) const {
  finding.lag = lag_.window();
  finding.database = database_.report(*settings_, now);
  if (!settings_->app_process.empty()) finding.process = process_.report();
  if (const auto& poll = peers_.latest()) {
    finding.peers = {poll->asked, static_cast<int>(poll->reports.size()),
                     static_cast<int>(std::ranges::count(poll->reports, true, &PeerReport::healthy))};
  }
}

}  // namespace stillalive

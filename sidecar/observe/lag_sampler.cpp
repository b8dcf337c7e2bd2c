#include "observe/lag_sampler.hpp"

#include <utility>

namespace stillalive {

LagSampler::LagSampler(Network& network, Histogram& histogram, OnChange on_change)
    : histogram_(histogram),
      on_change_(std::move(on_change)),
      poller_(network, [this](const Answer& answer) { finish(answer); }) {}

void LagSampler::configure(const Settings& settings) {
  stop();
  interval_ = settings.lag_interval;
  asks_url_ = settings.lag_url.has_value();
  quick_ = std::min<Duration>(5ms, interval_.value_or(0s) / 100);
  spacing_ = interval_.value_or(std::min(settings.app_interval, settings.limits.liveness_period));
  sample_lasts_ = spacing_ * 2 + RecentLag::span;
}

Time LagSampler::poll(const Settings& settings, Time now) {
  if (!interval_) return Time::max();
  const auto interval = [this] { return *interval_ * percent_of_interval_ / 100; };
  if (poller_.due(interval()) <= now) {
    Request request{.kind = Request::Kind::kept_alive,
                    .url = settings.lag_url.value_or(*settings.app_url),
                    .headers = settings.app_headers};
    if (!asks_url_) request.kind = Request::Kind::canary;
    // A TLS handshake takes even an idle app milliseconds, so time only its reading of the first message.
    if (!asks_url_ && request.url.scheme == Scheme::https) {
      request.on_read = [this](const ReadProgress& progress) {
        if (progress.is_read && progress.waited) add(*progress.waited, Clock::now());
      };
    }
    poller_.start(std::move(request), now);
    recent_.begin_sample(now);
    // Jitter keeps the samples out of phase with a periodic job in the app. It is drawn once a sample, so
    // that the time returned below is still right at the next call.
    percent_of_interval_ = 95 + static_cast<int>(random_() % 5);
  }
  // A quick sample does not wake the watcher when it ends, so schedule the next one now.
  const bool just_begun = poller_.is_waiting() && now - poller_.began() < quick_;
  return just_begun ? now + interval() + quick_ : poller_.due(interval());
}

void LagSampler::add(Duration lag, Time now) {
  recent_.end_sample(lag, now, sample_lasts_);
  histogram_.add(lag);
  if (!asks_url_) utilization_.add(lag, spacing_, now);
}

void LagSampler::finish(const Answer& answer) {
  const Time now = Clock::now();
  const bool answered = answer.kind == Answer::Kind::pass || answer.kind == Answer::Kind::fail;
  if (answered && recent_.is_pending()) add(answer.took, now);
  recent_.drop_sample();
  on_change_(answer.kind, answered && now - poller_.began() < quick_);
}

void LagSampler::note_request(Time asked, const ReadProgress& progress) {
  if (interval_ || !progress.waited) return;
  // A slow read causes a socket dump each second. On a busy node even an idle app takes milliseconds.
  was_slow_ = *progress.waited > 50ms;
  if (progress.is_read) {
    last_read_request_ = std::max(last_read_request_, asked);
    add(*progress.waited, Clock::now());
  } else if (asked > last_read_request_) {
    recent_.note_stall(*progress.waited, Clock::now(), sample_lasts_);
  }
}

void LagSampler::note_clients(const SocketSample& sample, Time now) {
  if (interval_) return;
  for (const Socket& socket : sample.open) {
    // If the app has read a later request of ours, it has paused this client, and is not behind.
    if (socket.role == Socket::Role::client && socket.awaits_reading() &&
        now - socket.since_received > last_read_request_)
      recent_.note_stall(socket.since_received, now, sample_lasts_);
  }
}

RecentLag LagSampler::settled(Time now) const {
  RecentLag recent = recent_;
  if (recent.pending(now) < quick_) recent.drop_sample();
  return recent;
}

std::optional<double> LagSampler::utilization(std::optional<Duration> request_wait, Time now) {
  const auto worst = recent_.worst(now);
  if (!worst || asks_url_) return std::nullopt;
  utilization_.compare(request_wait, *worst, now);
  return utilization_.share(*recent_.current(now), spacing_, now);
}

void LagSampler::note_overtaken(Time asked) {
  if (asked - overtaken_at_ < 1s) return;
  const Time overtaken_before = std::exchange(overtaken_at_, asked);
  if (poller_.is_waiting() && poller_.began() <= overtaken_before) stop();
}

void LagSampler::stop() {
  poller_.stop();
  recent_.drop_sample();
}

}  // namespace stillalive

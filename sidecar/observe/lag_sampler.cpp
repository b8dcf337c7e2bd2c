#include "observe/lag_sampler.hpp"

#include <utility>

namespace stillalive {

LagSampler::LagSampler(Network& network, Histogram& histogram, OnChange on_change)
    : histogram_(histogram),
      on_change_(std::move(on_change)),
      canary_(network, [this](const Answer& answer) { finish(answer, canary_measures_); }),
      url_(network, [this](const Answer& answer) { finish(answer, true); }) {}

Time LagSampler::poll(const Settings& settings, std::optional<Duration> canary_interval, Time now) {
  // Never in step with a job of the app's. Drawn once a sample, so that a planned step is not too early.
  const auto draw = [this] { percent_of_interval_ = 95 + static_cast<int>(random_() % 5); };
  const Duration interval = settings.lag_interval.value_or(0s) * percent_of_interval_ / 100;
  if (canary_interval) canary_interval = *canary_interval * percent_of_interval_ / 100;
  canary_measures_ = settings.lag_interval && !settings.lag_url;
  const bool url_measures = settings.lag_interval && settings.lag_url;
  quick_ = std::min<Duration>(5ms, interval / 100);

  if (canary_interval && canary_.due(*canary_interval) <= now) {
    canary_.start({.kind = Request::Kind::canary, .url = *settings.app_url}, now);
    if (canary_measures_) window_.begin_sample(now), draw();
  }
  if (url_measures && url_.due(interval) <= now) {
    url_.start({.kind = Request::Kind::kept_alive, .url = *settings.lag_url, .headers = settings.app_headers},
               now);
    window_.begin_sample(now), draw();
  }
  // A quick sample causes no step, so the one that starts the next is planned now.
  const bool just_begun = window_.is_pending() && window_.pending(now) < quick_;
  return std::min(
      {canary_interval ? canary_.due(*canary_interval) : Time::max(),
       url_measures ? url_.due(interval) : Time::max(),
       just_begun ? now + *settings.lag_interval * percent_of_interval_ / 100 + quick_ : Time::max()});
}

LagWindow LagSampler::settled_window(Time now) const {
  LagWindow window = window_;
  if (window.pending(now) < quick_) window.drop_sample();
  return window;
}

std::optional<double> LagSampler::utilization(std::optional<Duration> request_wait, Time now) {
  utilization_.compare(request_wait, window_.worst(now), now);
  return canary_measures_ ? utilization_.share(window_.pending(now), now) : std::nullopt;
}

void LagSampler::finish(const Answer& answer, bool is_sample) {
  const bool answered = answer.kind == Answer::Kind::pass || answer.kind == Answer::Kind::fail;
  const bool quick = is_sample && answered && window_.pending(Clock::now()) < quick_;
  if (is_sample) {
    window_.drop_sample();
    if (answered) {
      window_.end_sample(answer.took, Clock::now());
      histogram_.add(answer.took);
      if (canary_measures_) utilization_.add(answer.took, Clock::now());
    }
  }
  on_change_(answer.kind, quick);
}

void LagSampler::note_overtaken(Time asked) {
  if (asked - overtaken_at_ < 1s) return;
  const Time overtaken_before = std::exchange(overtaken_at_, asked);
  for (Poller* poller : {&canary_, &url_}) {
    if (!poller->is_waiting() || poller->began() > overtaken_before) continue;
    poller->stop();
    if (poller == &url_ || canary_measures_) window_.drop_sample();
  }
}

void LagSampler::stop() {
  canary_.stop();
  url_.stop();
  utilization_.skip_gap();
  window_.drop_sample();
}

}  // namespace stillalive

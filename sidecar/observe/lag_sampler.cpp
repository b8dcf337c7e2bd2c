#include "observe/lag_sampler.hpp"

#include <utility>

namespace stillalive {

LagSampler::LagSampler(Network& network, Histogram& histogram, std::function<void(Answer::Kind)> on_change)
    : histogram_(histogram),
      on_change_(std::move(on_change)),
      canary_(network, [this](const Answer& answer) { finish(answer, canary_measures_); }),
      url_(network, [this](const Answer& answer) { finish(answer, true); }) {}

Time LagSampler::poll(const Settings& settings, std::optional<Duration> canary_interval, Time now) {
  const Duration interval = settings.lag_interval.value_or(0s) * percent_of_interval_ / 100;
  if (canary_interval) canary_interval = *canary_interval * percent_of_interval_ / 100;
  canary_measures_ = settings.lag_interval && !settings.lag_url;
  const bool url_measures = settings.lag_interval && settings.lag_url;

  if (canary_interval && canary_.due(*canary_interval) <= now) {
    canary_.start({.kind = Request::Kind::canary, .url = *settings.app_url}, now);
    if (canary_measures_) window_.begin_sample(now);
  }
  if (url_measures && url_.due(interval) <= now) {
    url_.start({.kind = Request::Kind::kept_alive, .url = *settings.lag_url, .headers = settings.app_headers},
               now);
    window_.begin_sample(now);
  }
  return std::min(canary_interval ? canary_.due(*canary_interval) : Time::max(),
                  url_measures ? url_.due(interval) : Time::max());
}

void LagSampler::finish(const Answer& answer, bool is_sample) {
  const bool answered = answer.kind == Answer::Kind::pass || answer.kind == Answer::Kind::fail;
  if (is_sample) {
    window_.drop_sample();
    if (answered) {
      window_.end_sample(answer.took, Clock::now());
      histogram_.add(answer.took);
    }
    percent_of_interval_ = 96 + static_cast<int>(random_() % 5);  // never in step with a job of the app's
  }
  on_change_(answer.kind);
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
  window_.drop_sample();
}

}  // namespace stillalive

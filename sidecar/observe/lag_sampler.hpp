#pragma once

#include <random>

#include "observe/poller.hpp"
#include "report/report.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Times one turn of the app's event loop, with the canary or lag.url.
class LagSampler {
 public:
  // The second argument says that the sample was too quick to have shown as a stall under way.
  using OnChange = std::function<void(Answer::Kind, bool)>;

  LagSampler(Network& network, Histogram& histogram, OnChange on_change);

  // Starts what is due, and returns when more will be.
  Time poll(const Settings& settings, std::optional<Duration> canary_interval, Time now);

  // A health request made at `asked` was answered in good time. A sample that this happens to twice, a second
  // apart, was lost.
  void note_overtaken(Time asked);
  // The sidecar was frozen, or the app replaced: what is under way would not measure the app.
  void stop();

  const LagWindow& window() const { return window_; }
  // The same, less a sample that is so young that it may end without a step.
  LagWindow settled_window(Time now) const;
  bool has_request_open() const { return url_.is_waiting(); }

 private:
  void finish(const Answer& answer, bool is_sample);

  Histogram& histogram_;
  OnChange on_change_;
  Poller canary_, url_;
  bool canary_measures_ = false;
  LagWindow window_;
  Duration quick_{};
  Time overtaken_at_;
  std::minstd_rand random_;
  int percent_of_interval_ = 100;
};

}  // namespace stillalive

#pragma once

#include <random>

#include "observe/poller.hpp"
#include "report/report.hpp"
#include "report/utilization.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Measures the loop lag: how long the app takes to close a canary, which is a connection with no request, or
// to answer lag.url. One sample is under way at a time.
class LagSampler {
 public:
  // Called when a sample ends. The flag says that it was quick, so no report has shown it as a stall.
  using OnChange = std::function<void(Answer::Kind, bool)>;

  LagSampler(Network& network, Histogram& histogram, OnChange on_change);

  // Starts what is due, and returns when more will be.
  Time poll(const Settings& settings, std::optional<Duration> canary_interval, Time now);

  // The app promptly answered a health request that was made at `asked`. Once two such requests, a second
  // apart, have overtaken a sample, that sample is taken as lost and is dropped.
  void note_overtaken(Time asked);
  // Drops the sample under way. After the sidecar was frozen or the app replaced, it would not measure the
  // app.
  void stop();

  const LagWindow& window() const { return window_; }
  // For a report. It leaves out a sample that may yet be quick, since no new report follows a quick one.
  LagWindow settled_window(Time now) const;
  std::optional<double> utilization(std::optional<Duration> request_wait, Time now);
  bool has_request_open() const { return url_.is_waiting(); }

 private:
  void finish(const Answer& answer, bool is_sample);

  Histogram& histogram_;
  OnChange on_change_;
  Poller canary_, url_;
  bool canary_measures_ = false;
  LagWindow window_;
  Utilization utilization_;
  Duration quick_{};
  Time overtaken_at_;
  std::minstd_rand random_;
  int percent_of_interval_ = 100;
};

}  // namespace stillalive

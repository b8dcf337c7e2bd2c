#pragma once

#include <random>

#include "observe/poller.hpp"
#include "report/report.hpp"
#include "report/utilization.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Measures the loop lag. By default that is how long the app takes to read the sidecar's requests and its
// clients'. With lag.interval it is how long the app takes to close a canary, which is a connection with no
// request, or to answer lag.url; one of those is under way at a time.
class LagSampler {
 public:
  // Called when a canary or a request to lag.url ends. The flag says that it was too quick for any report to
  // have shown it as a stall.
  using OnChange = std::function<void(Answer::Kind, bool)>;

  LagSampler(Network& network, Histogram& histogram, OnChange on_change);

  void configure(const Settings& settings);
  // Starts a sample if one is due, and returns when to call again.
  Time poll(const Settings& settings, Time now);

  void note_request(Time asked, const ReadProgress& progress);
  void note_clients(const SocketSample& sample, Time now);
  // The app promptly answered a health request made at `asked`. Once it has answered two that were made after
  // the open sample, and a second apart, that sample is dropped as lost.
  void note_overtaken(Time asked);
  // Drops the sample under way. After the sidecar was frozen or the app replaced, it would not measure the
  // app.
  void stop();

  const RecentLag& recent() const { return recent_; }
  // recent(), without an open sample that may still end quickly: no later report would correct it.
  RecentLag settled(Time now) const;
  std::optional<double> utilization(std::optional<Duration> request_wait, Time now);
  bool was_slow() const { return was_slow_; }
  bool has_request_open() const { return poller_.is_waiting() && asks_url_; }

 private:
  void finish(const Answer& answer);
  void add(Duration lag, Time now);

  Histogram& histogram_;
  OnChange on_change_;
  Poller poller_;
  std::optional<Duration> interval_;
  bool asks_url_ = false, was_slow_ = false;
  RecentLag recent_;
  Utilization utilization_;
  Duration quick_{}, spacing_{}, sample_lasts_{};
  Time overtaken_at_, last_read_request_;
  std::minstd_rand random_;
  int percent_of_interval_ = 100;
};

}  // namespace stillalive

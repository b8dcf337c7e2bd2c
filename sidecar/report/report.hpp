#pragma once

#include <deque>
#include <memory>

#include "readiness/readiness.hpp"
#include "report/elapsed.hpp"
#include "report/lag.hpp"
#include "report/pod_phase.hpp"
#include "verdict/limits.hpp"
#include "verdict/verdict.hpp"

// What the watching thread publishes and the serving thread reads.
namespace stillalive {

struct Histogram {
  static constexpr std::array bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                     0.25,  0.5,    1.0,   2.5,  5.0,   10.0, 30.0};
  std::array<uint64_t, bounds.size() + 1> counts{};
  double sum = 0;

  void add(Duration value) {
    ++counts.at(static_cast<size_t>(std::ranges::lower_bound(bounds, seconds(value)) - bounds.begin()));
    sum += seconds(value);
  }
};

// By Answer::Kind. The last also counts requests that the sidecar left at their timeout, unless they passed.
constexpr std::array<std::string_view, 6> check_results{"success", "failure", "dropped",
                                                        "refused", "error",   "abandoned"};

struct RequestCounts {
  std::array<uint64_t, check_results.size()> results{};
  Histogram durations;
  int in_flight = 0;
};

struct Counters {
  std::array<uint64_t, reason_count> deaths{};
  std::array<uint64_t, state_names.size()> app_restarts{};  // by the state of the run before
  RequestCounts checks;                                     // of app.url
  Histogram lags;
  uint64_t database_connections = 0;
  uint64_t reloads = 0, failed_reloads = 0;
  uint64_t worker_restarts = 0;
};

struct DatabaseReport {
  DatabaseHealth health{};
  std::string message;
};

struct ProcessReport {
  bool visible = false;
  bool running = false;
  Duration cpu{}, run_queue_wait{};
};

struct PeersReport {
  int asked = 0, answered = 0, healthy = 0;
};

// A verdict with the measurements of the same step.
struct Assessment {
  Verdict verdict;
  RecentLag lag;
  std::optional<double> utilization;
  std::optional<DatabaseReport> database;
  std::optional<ProcessReport> process;
  std::string threads;  // what the app's threads do, while it is in trouble and visible
  std::optional<PeersReport> peers;
  PodPhase phase;
  Elapsed elapsed;
  Time at;
  WallTime wall_time;
};

struct Transition {
  WallTime at;
  State state{};
  std::optional<Reason> reason;
  std::string message;
};

struct TimelinePoint {
  static constexpr Duration step = 5s;
  std::optional<Duration> lag;
  State state{};
};

// The recent past, bounded in size. Reports share one copy until it changes.
struct History {
  std::deque<Transition> transitions;
  std::deque<TimelinePoint> timeline;
  std::optional<Assessment> last_death;
};

struct RedirectTarget {
  std::string location, query;
  uint16_t port = 0;
};

struct RedirectTargets {
  std::string proof;  // a location on the sidecar's own port, to test whether a caller follows redirects
  std::optional<RedirectTarget> liveness, readiness;
};

// A probe that was redirected to the app.
struct Redirect {
  uint64_t caller = 0;  // as KernelSocket::remote_host
  uint16_t port = 0;
  Time at;
};

// The effects of the pod's annotations.
struct Steering {
  Time held_until;
  std::vector<std::string> tuned, problems;

  bool holds(Time now) const { return now < held_until; }
};

struct Report {
  Assessment assessment;
  ReadinessDecision readiness;
  Time ready_until;           // until then, `readiness` answers a probe without asking the app again
  Time settled_at;            // the waiting probes that arrived by then may be answered
  Time liveness_request_due;  // from then on, a liveness probe causes a request to the app
  std::shared_ptr<const RedirectTargets> redirects;
  bool redirects_readiness = false;  // so the kubelet may find the app ready, although the sidecar does not
  Limits limits;
  bool observe_only = false;
  std::shared_ptr<const Steering> steering = std::make_shared<Steering>();
  std::string app_url, instance;
  Counters counters;
  std::shared_ptr<const History> history;

  // The watching thread has stopped publishing.
  bool is_stale(Time now) const { return now - assessment.at > std::max<Duration>(limits.period() * 3, 2s); }
  State state(Time now) const { return is_stale(now) ? State::unknown : assessment.verdict.state; }
  LivenessAction liveness_action(Time now) const {
    return observe_only || is_stale(now) || steering->holds(now) ? LivenessAction::pass
                                                                 : assessment.verdict.action;
  }
  bool is_live(Time now) const {
    return liveness_action(now) == LivenessAction::pass || assessment.verdict.passes_for_kubelet;
  }
  // In a bypass, one late answer fails a probe. That is no reason to signal the app for its stacks.
  bool wants_restart(Time now) const { return !is_live(now) && state(now) == State::dead; }
  bool is_ready(Time now) const { return readiness.ready && !is_stale(now); }
};

}  // namespace stillalive

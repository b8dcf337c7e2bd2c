#pragma once

#include "daemon/handover.hpp"
#include "observe/observer.hpp"
#include "observe/threads.hpp"
#include "readiness/waiting_probes.hpp"
#include "report/journal.hpp"
#include "report/restarts.hpp"

namespace stillalive {

// The work of the watching thread. Each step observes the app, judges it, and publishes a report.
class Watcher {
 public:
  struct Hooks {
    std::function<void()> on_settled;  // waiting readiness probes can be answered
    std::function<void(Time)> before_step;
    std::function<void(const Observation&, Time)> on_observation;
  };

  Watcher(Network& network, Counters& counters, SharedState& shared, Handover& handover, Hooks hooks);

  void configure(const std::shared_ptr<const Settings>& settings);
  void step();
  // A readiness probe found no fresh answer.
  void on_probe();
  const ThreadWatch& threads() const { return threads_; }

 private:
  void steer(bool was_bypassed);
  Observation observe(Time now);
  ReadinessNeeds needs(Time now) const;
  void announce(const Verdict& verdict) const;
  bool redirects_readiness(const ReadinessDecision& readiness, Time now) const;
  Probing probing(const Verdict& verdict, const ReadinessDecision& readiness, Time now);
  Assessment assess(const Verdict& verdict, const ReadinessDecision& readiness, Time now);
  void publish(Assessment assessment, const ReadinessDecision& readiness, const Plan& plan);

  Network& network_;
  Counters& counters_;
  SharedState& shared_;
  Handover& handover_;
  Hooks hooks_;
  std::random_device entropy_;
  std::string instance_;
  std::shared_ptr<const Settings> settings_;
  Observer observer_;
  CheckedServer database_server_;
  ThreadWatch threads_;
  Liveness liveness_;
  Readiness readiness_;
  Journal journal_;
  Restarts restarts_;
  Deaths deaths_;
  PodPhase phase_;
  Elapsed elapsed_;
  WaitingProbes probes_;
  ProbeNews probe_news_;
  std::shared_ptr<const RedirectTargets> redirects_;
  std::shared_ptr<const Steering> steering_ = std::make_shared<Steering>();
  std::string_view ready_message_;
  bool is_held_ = false;
  bool said_unanswered_ = false;
};

}  // namespace stillalive

#pragma once

#include "observe/app_routes.hpp"
#include "observe/database.hpp"
#include "observe/lag_sampler.hpp"
#include "observe/peers.hpp"
#include "observe/process.hpp"
#include "observe/slots.hpp"
#include "observe/sockets.hpp"
#include "report/shared_state.hpp"

namespace stillalive {

// Makes the requests and readings that the plan asks for, and collects their results in an Observation. Used
// only on the watching thread.
class Observer {
 public:
  // `on_news` is called, from the loop, whenever there is something for the next Observation.
  Observer(Network& network, Counters& counters, const std::string& instance, uint32_t seed,
           const std::function<void()>& on_news);

  void configure(std::shared_ptr<const Settings> settings);

  void note_probes(const ProbeNews& news, Time now);
  void note_readiness_probe(Time now) { state_.health.probed_at = now; }
  const ObserverState& state();
  Observation observe(const Looks& looks, Time now);
  // Starts the requests that are due, and returns when to observe next.
  Time act(const Plan& plan, State app_state, Time now);

  void describe(Assessment& assessment, Time now);
  const std::optional<PeerPoll>& peers() const { return peers_.latest(); }
  bool is_checking_database() const { return database_.is_checking(); }

 private:
  void on_health_answer(const Answer& answer);
  void on_read(Time asked, const ReadProgress& progress);
  void on_lag_sample(Answer::Kind kind, bool quick);
  void look_at_listeners(Time now);
  void sample_sockets(const Looks& looks, Time now);
  void look_at_process(Time now);

  Network& network_;
  std::function<void()> on_news_;
  std::shared_ptr<const Settings> settings_;
  ObserverState state_;
  SocketWatch sockets_;
  AppRoutes routes_;
  LagSampler lag_;
  SlotWatch slots_;
  DatabaseWatch database_;
  ProcessWatch process_;
  PeerWatch peers_;

  Observation news_;
  std::optional<Listeners> listeners_;
  Time last_observed_, counted_failures_at_;
  State app_state_ = State::starting;
  bool listeners_are_due_ = true, has_front_end_ = false;
  bool said_no_sockets_ = false, said_no_process_ = false;
};

}  // namespace stillalive

#pragma once

#include "observe/database.hpp"
#include "observe/health_requests.hpp"
#include "observe/lag_sampler.hpp"
#include "observe/peers.hpp"
#include "observe/process.hpp"
#include "observe/self_reports.hpp"
#include "observe/sockets.hpp"

namespace stillalive {

// What the last verdict makes worth looking at.
struct Attention {
  State state = State::starting;
  bool late = false;
  bool sockets = false, database = false, peers = false;
  bool probe_is_waiting = false;
};

// All sources of evidence, and when each is consulted. Belongs to the watching thread.
class Observer {
 public:
  // `on_news` is called, from the loop, whenever a source has something for the next Observation.
  Observer(Network& network, Counters& counters, const std::string& instance, uint32_t seed,
           const std::function<void()>& on_news);

  void configure(std::shared_ptr<const Settings> settings);

  std::optional<Duration> waited(Time now) const { return requests_.waited(now); }
  Observation observe(bool wants_sockets, Time now);
  // Starts the requests that are due, and returns when to observe next.
  Time act(const Attention& attention, Time now);

  void describe(Finding& finding, Time now) const;
  const std::optional<PeerPoll>& peers() const { return peers_.latest(); }
  bool is_checking_database() const { return database_.is_checking(); }

 private:
  void on_answer(Answer answer);
  void look_at_listeners(Time now);
  void sample_sockets(Time now);
  void look_at_process(Time now);
  Time ask_app(const Attention& attention, Time now);

  Network& network_;
  Counters& counters_;
  std::function<void()> on_news_;
  std::shared_ptr<const Settings> settings_;
  SocketWatch sockets_;
  HealthRequests requests_;
  LagSampler lag_;
  SelfReports self_reports_;
  DatabaseWatch database_;
  ProcessWatch process_;
  PeerWatch peers_;

  Observation news_;
  std::optional<Listeners> listeners_;
  std::optional<Time> next_sample_;  // while sampling
  Time next_listeners_, last_process_look_, last_answer_at_, last_observed_;
  State state_ = State::starting;
  bool request_queued_ = false, has_sampled_late_ = false;
  bool closes_on_canary_ = false;
  bool said_no_sockets_ = false, said_no_process_ = false;
};

}  // namespace stillalive

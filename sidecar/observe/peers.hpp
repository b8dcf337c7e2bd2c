#pragma once

#include <list>
#include <random>
#include <utility>

#include "client/call.hpp"
#include "readiness/draining.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Reads the /status of a few other replicas, about once a second for as long as poll() is called.
class PeerWatch {
 public:
  PeerWatch(Network& network, std::string instance, uint32_t seed, std::function<void()> on_change)
      : network_(network), instance_(std::move(instance)), random_(seed), on_change_(std::move(on_change)) {}

  // Starts or ends a round of requests if that is due, and returns when to call again.
  Time poll(const Settings& settings, Time now);
  void rest();

  const std::optional<PeerPoll>& latest() const { return latest_; }

 private:
  void ask(const Network::Name& name, uint16_t port);
  void ask_one(const std::string& host, uint16_t port);
  void finish();

  Network& network_;
  std::string instance_;
  std::minstd_rand random_;
  std::function<void()> on_change_;
  std::string own_host_;  // the address at which this sidecar found itself
  std::optional<PeerPoll> current_, latest_;
  std::list<Call> calls_;
  int unanswered_ = 0;
  Time began_;
};

}  // namespace stillalive

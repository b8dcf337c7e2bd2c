#pragma once

#include <memory>

#include "readiness/draining.hpp"

// What one pod's sidecar tells the kubelet: the product's rule, two baselines, and the rules that it beat.
namespace stillalive::fleet {

class Rule {
 public:
  virtual ~Rule() = default;
  // `poll` has a value whenever polls_peers() was true.
  virtual bool ready(const Load& load, const std::optional<PeerPoll>& poll, Time now) = 0;
  virtual bool polls_peers(bool late) const { return late; }
};

using MakeRule = std::unique_ptr<Rule> (*)(uint64_t seed);

std::unique_ptr<Rule> product(uint64_t seed);
std::unique_ptr<Rule> no_probes(uint64_t seed);
std::unique_ptr<Rule> plain_draining(uint64_t seed);

// Drains only while half of the peers are healthy.
std::unique_ptr<Rule> room_only(uint64_t seed);
// Also drains for as long as a tenth of the backlog is abandoned.
std::unique_ptr<Rule> abandoned_share(uint64_t seed);
// Once clients have given up, drains whenever a ready peer has a backlog as long, so one pod always stays.
std::unique_ptr<Rule> taking_turns(uint64_t seed);

}  // namespace stillalive::fleet

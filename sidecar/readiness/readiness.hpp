#pragma once

#include "readiness/draining.hpp"
#include "readiness/shedding.hpp"
#include "readiness/thresholds.hpp"

namespace stillalive {

struct ReadinessMemory {
  bool has_been_ready = false;    // in this run of the app
  bool fails_on_its_own = false;  // it last failed while the database was up
  Thresholds thresholds;
};

// From the state to /readyz, by way of the outage policy, the wait and the peers. Pure.
class Readiness {
 public:
  explicit Readiness(uint64_t seed, const ReadinessMemory& memory = {}) : draining_(seed), memory_(memory) {}

  DrainDecision decide(const Verdict& verdict, DatabaseHealth database, const std::optional<PeerPoll>& peers,
                       const Limits& limits, Time now, Duration wall_time = {});

  bool wants_peers() const { return draining_.wants_peers(); }
  const ReadinessMemory& memory() const { return memory_; }

 private:
  DrainDecision decide_by_route(const Verdict& verdict, State state, const std::optional<PeerPoll>& peers,
                                const Limits& limits, Time now);

  Draining draining_;
  Shedding shedding_;
  ReadinessMemory memory_;
};

}  // namespace stillalive

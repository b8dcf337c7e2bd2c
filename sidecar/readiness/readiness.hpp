#pragma once

#include "readiness/draining.hpp"
#include "readiness/thresholds.hpp"

namespace stillalive {

struct ReadinessMemory {
  bool has_been_ready = false;    // in this run of the app
  bool fails_on_its_own = false;  // it last failed while the database was up
  Thresholds thresholds;
};

// The rule of readiness.max_wait, which scripts/simulate also plays. An unknown wait drains nobody.
inline bool sheds(std::optional<Duration> wait, Duration max_wait) { return wait > max_wait; }

// From the state to /readyz, by way of the outage policy, the wait and the peers. Pure.
class Readiness {
 public:
  explicit Readiness(uint64_t seed, const ReadinessMemory& memory = {}) : draining_(seed), memory_(memory) {}

  DrainDecision decide(const Verdict& verdict, DatabaseHealth database, const std::optional<PeerPoll>& peers,
                       const Limits& limits, Time now);

  bool wants_peers() const { return draining_.wants_peers(); }
  const ReadinessMemory& memory() const { return memory_; }

 private:
  DrainDecision decide_by_route(const Verdict& verdict, State state, const std::optional<PeerPoll>& peers,
                                const Limits& limits, Time now);

  Draining draining_;
  ReadinessMemory memory_;
};

}  // namespace stillalive

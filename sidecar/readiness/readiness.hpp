#pragma once

#include "readiness/draining.hpp"
#include "verdict/limits.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

struct ReadinessMemory {
  bool has_been_ready = false;    // in this run of the app
  bool fails_on_its_own = false;  // it last failed while the database was up
};

// From the state to /readyz, by way of the outage policy and the peers. Pure.
class Readiness {
 public:
  explicit Readiness(uint64_t seed, const ReadinessMemory& memory = {}) : draining_(seed), memory_(memory) {}

  DrainDecision decide(const Verdict& verdict, DatabaseHealth database, const std::optional<PeerPoll>& peers,
                       const Limits& limits, Time now);

  bool wants_peers() const { return draining_.wants_peers(); }
  const ReadinessMemory& memory() const { return memory_; }

 private:
  Draining draining_;
  ReadinessMemory memory_;
};

}  // namespace stillalive

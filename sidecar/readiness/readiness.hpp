#pragma once

#include "readiness/draining.hpp"
#include "readiness/needs.hpp"
#include "readiness/shedding.hpp"
#include "readiness/thresholds.hpp"

namespace stillalive {

// Trivially copyable, so that it can be handed over to a new worker process.
struct ReadinessMemory {
  bool route_has_passed = false;  // for the sidecar, ever
  bool has_been_ready = false;    // in this run of the app
  bool fails_on_its_own = false;  // it last failed while the database was up
  Thresholds thresholds;
};

struct ReadinessDecision {
  bool ready = false;
  std::string_view why;       // a fixed phrase for logs and /status; empty when the state says it all
  bool may_redirect = false;  // in place of a failure, since the route may refuse only the sidecar
  // The app may have been restarted. Then the kubelet has made it unready, and a pass would be wrong.
  bool keeps_last_result = false;
  bool sheds = false;
};

// Decides /readyz from the app's state, the request wait, the peers and the policy for a database outage.
class Readiness {
 public:
  explicit Readiness(uint64_t seed, const ReadinessMemory& memory = {}) : draining_(seed), memory_(memory) {}

  ReadinessDecision decide(const Verdict& verdict, DatabaseHealth database,
                           const std::optional<PeerPoll>& peers, const Limits& limits, Time now,
                           Duration wall_time = {});
  ReadinessNeeds needs(const Verdict& verdict, bool probe_is_waiting, const Limits& limits) const;

  const ReadinessMemory& memory() const { return memory_; }

 private:
  DrainDecision decide_by_route(const Verdict& verdict, const std::optional<PeerPoll>& peers,
                                const Limits& limits, Time now);

  Draining draining_;
  Shedding shedding_;
  ReadinessMemory memory_;
};

}  // namespace stillalive

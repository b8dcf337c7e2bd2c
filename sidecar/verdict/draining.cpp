#include "verdict/draining.hpp"

#include <algorithm>

namespace stillalive {

Draining::Draining(uint64_t seed) : random_(seed) {}

DrainDecision Draining::decide(const Load& load, const std::optional<PeerPoll>& latest, Time /*now*/) {
  drained_ = false;
  if (load.healthy) return {true, {}};
  if (!load.busy || !load.was_ready) return {false, {}};
  if (!latest) return {true, "staying ready while the peers are asked"};
  if (!latest->resolved) return {false, "draining: the peers' name does not resolve"};
  if (latest->asked == 0) return {true, "staying ready: this is the only replica"};
  if (latest->reports.empty()) return {false, "draining: no peer answers"};
  drained_ = 2 * std::ranges::count_if(latest->reports, &PeerReport::healthy) >= latest->asked;
  if (drained_) return {false, "draining: the peers have room"};
  return {true, "staying ready: the peers have no room"};
}

bool Draining::wants_peers() const { return drained_; }

}  // namespace stillalive

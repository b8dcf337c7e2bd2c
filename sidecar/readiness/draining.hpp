#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

struct PeerReport {
  bool healthy = false;
  bool ready = false;
};

struct PeerPoll {
  bool resolved = false;
  int asked = 0;  // other pods: at most eight, chosen at random
  std::vector<PeerReport> reports;
};

struct Load {
  bool healthy = false;
  bool busy = false;  // a pod that is neither healthy nor busy always drains
  bool was_ready = false;
};

struct DrainDecision {
  bool ready = false;
  std::string_view why;  // a fixed phrase for logs and /status; empty when peers change nothing
};

// Readiness under readiness.peers: a busy pod drains only while other replicas have room for its load.
// The same seed and calls give the same decisions. scripts/simulate measures any change to it.
class Draining {
 public:
  explicit Draining(uint64_t seed) : random_(seed) {}

  // Call at least once a second. `latest` is empty until a poll has ended since the pod turned busy.
  DrainDecision decide(const Load& load, const std::optional<PeerPoll>& latest, Time now);

  // Whether to go on polling although the app is no longer late.
  bool wants_peers() const { return gave_way_at_.has_value(); }

 private:
  // A span that doubles each time it is needed, and is forgotten after a quiet time.
  struct Backoff {
    Duration span{};
    Time last_needed;

    Duration next(Time now);
  };

  void watch_room(const PeerPoll& poll, Time now);
  DrainDecision when_healthy(const std::optional<PeerPoll>& latest, Time now);
  DrainDecision when_busy(const PeerPoll& poll, Time now);
  Duration jittered(Duration span);

  std::minstd_rand random_;
  DrainDecision last_;
  std::optional<Time> last_heard_;  // from any peer, since the pod turned busy
  std::optional<Time> room_since_, full_since_;
  std::optional<Time> gave_way_at_;    // when it began to drain because the peers had room
  std::optional<Time> resting_until_;  // a recovered pod stays unready a while, or it is overloaded again
  Time distrust_until_;                // room at the peers is ignored until then
  Backoff rest_, distrust_;
};

}  // namespace stillalive

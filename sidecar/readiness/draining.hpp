#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "evidence/clients.hpp"

namespace stillalive {

struct PeerReport {
  bool healthy = false;
  bool ready = false;
  Backlog backlog;
};

struct PeerPoll {
  bool resolved = false;
  int asked = 0;  // other pods: at most eight, chosen at random
  std::vector<PeerReport> reports;
};

struct Load {
  bool healthy = false;
  bool busy = false;  // neither: stalled, failing, dead, starting and so on
  bool was_ready = false;
  Duration lag{};
  Backlog backlog;
  int kept_alive_answers = 0;  // in the last second, on connections that are still open
};

struct DrainDecision {
  bool ready = false;
  std::string_view why;  // a fixed phrase for logs and /status; empty when peers change nothing
};

// Readiness under readiness.peers. Pure: the same seed and calls give the same decisions.
// docs/overload.md explains the rule; scripts/simulate measures any change to it.
class Draining {
 public:
  explicit Draining(uint64_t seed);

  // Call at least once a second. `latest` is empty until this busy spell's first poll has ended.
  DrainDecision decide(const Load& load, const std::optional<PeerPoll>& latest, Time now);

  // Whether to go on polling although the app is no longer late.
  bool wants_peers() const;

 private:
  // A span that doubles each time it is needed, and is forgotten after a quiet time.
  struct Backoff {
    Duration span{};
    Time last_needed;

    Duration next(Time now);
  };

  void watch_waste(const Load& load, Time now);
  void watch_room(const PeerPoll& poll, Time now);
  DrainDecision when_healthy(const std::optional<PeerPoll>& latest, Time now);
  DrainDecision when_busy(const Load& load, const PeerPoll& poll, Time now);
  Duration jittered(Duration span);

  std::minstd_rand random_;
  DrainDecision last_;
  std::optional<Time> last_heard_;  // from any peer, since the pod turned busy

  // Giving way to peers that have room.
  std::optional<Time> room_since_, full_since_;
  std::optional<Time> gave_way_at_, resting_until_;
  Time distrust_until_;
  Backoff rest_, distrust_;

  // Shedding work that nobody waits for.
  enum class Shedding { no, in_turns, freely };
  Shedding shedding_ = Shedding::no;
  bool taking_turn_ = false;
  bool shrinking_ = false;
  int64_t backlog_ = 0;
  int64_t wasteful_backlog_ = 0;  // its length when clients began to give up
  Duration worst_lag_{};
  std::optional<Time> last_busy_, last_useful_, last_waste_;
};

}  // namespace stillalive

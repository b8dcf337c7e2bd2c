#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// Unanswered requests.
struct Backlog {
  int waiting = 0;    // the client is still there
  int abandoned = 0;  // the client has left (CLOSE_WAIT)
};

struct PeerReport {
  bool healthy = false;
  bool ready = false;
  bool busy = false;
  Backlog backlog;
};

struct PeerPoll {
  bool resolved = false;
  int replicas = 0;  // addresses in DNS, this pod's included
  int asked = 0;     // other pods: at most eight, chosen at random
  std::vector<PeerReport> reports;
};

struct Load {
  bool healthy = false;
  bool busy = false;  // neither: stalled, failing, dead, starting and so on
  bool was_ready = false;
  Duration lag{};
  Backlog backlog;
};

struct DrainDecision {
  bool ready = false;
  std::string_view why;  // a fixed phrase for logs and /status; empty when peers change nothing
};

// Readiness under readiness.peers. Pure: the same seed and calls give the same decisions.
class Draining {
 public:
  explicit Draining(uint64_t seed);

  // Call at least once a second. `latest` is empty until this busy spell's first poll has ended.
  DrainDecision decide(const Load& load, const std::optional<PeerPoll>& latest, Time now);

  // Whether to go on polling although the app is no longer late.
  bool wants_peers() const;

 private:
  std::minstd_rand random_;
  bool drained_ = false;
};

}  // namespace stillalive

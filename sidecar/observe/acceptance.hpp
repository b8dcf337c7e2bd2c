#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "evidence/observation.hpp"

namespace stillalive {

// The connections to a tcp:// liveness route that the app is not yet known to have accepted. The kernel
// completes the handshake for a hung app too, so only an accepted connection is a pass. Does no I/O.
class Acceptance {
 public:
  struct Connect {
    Time asked;
    uint16_t local_port = 0;
  };

  void add(Connect connect) {
    if (waiting_.size() == most_waiting) waiting_.pop_back();
    waiting_.push_back(connect);
  }

  // A pass if any connection has been accepted. `queued` holds the local ports of those still in the queue.
  std::optional<Answer> check(const std::vector<uint16_t>& queued, Time now) {
    const Time last_check = std::exchange(checked_, now);
    const auto youngest = std::find_if(waiting_.rbegin(), waiting_.rend(), [&](const Connect& connect) {
      return std::ranges::count(queued, connect.local_port) == 0;
    });
    if (youngest == waiting_.rend()) return std::nullopt;
    // It may have been accepted just after the last check, so assume that it was.
    Answer answer{Answer::Kind::pass, "accepted", std::max<Duration>(0s, last_check - youngest->asked)};
    waiting_.erase(waiting_.begin(), youngest.base());
    return answer;
  }

  std::optional<Connect> oldest() const {
    return waiting_.empty() ? std::nullopt : std::optional(waiting_.front());
  }
  Time checked() const { return checked_; }
  // How long the oldest is known to have waited, which is until the last check.
  std::optional<Duration> waited() const {
    if (waiting_.empty() || checked_ < waiting_.front().asked) return std::nullopt;
    return checked_ - waiting_.front().asked;
  }

 private:
  static constexpr size_t most_waiting = 16;

  std::vector<Connect> waiting_;  // oldest first
  Time checked_;
};

}  // namespace stillalive

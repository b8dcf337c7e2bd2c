#pragma once

#include <deque>

#include "base/file.hpp"
#include "base/time.hpp"

namespace stillalive {

// How long a caller may take to acknowledge an answer. The kernel enforces it too, even after a close.
constexpr Duration time_to_take = 5s;

// Connections that are over, held until their callers have taken the last answer. Once a socket is closed,
// the kernel would keep its unsent bytes at the sidecar's expense, for any number of callers that never read.
class Departures {
 public:
  // `is_light` says that all it was sent is one short answer.
  void add(Descriptor socket, bool is_light, Time now);
  // Closes the oldest for as long as they are done or out of time.
  void sweep(Time now);
  void drop_oldest();

  size_t size() const { return waiting_.size(); }
  Time deadline() const { return waiting_.empty() ? Time::max() : waiting_.front().deadline; }

 private:
  struct Departure {
    Descriptor socket;
    Time deadline;
  };
  std::deque<Departure> waiting_;
  int unwatched_ = 0;  // closed at once in this period
  Time period_ends_;
};

}  // namespace stillalive

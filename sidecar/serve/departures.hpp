#pragma once

#include <deque>

#include "base/file.hpp"
#include "base/time.hpp"

namespace stillalive {

// How long a caller may take to acknowledge an answer. The kernel enforces it too, even after a close.
constexpr Duration time_to_take = 5s;

// Finished connections, kept open until the caller has acknowledged the last answer, and reset if it does
// not. After a plain close the kernel would keep the unsent bytes, and charge them to the sidecar's memory,
// for any number of callers that never read.
class Departures {
 public:
  // `is_light`: the caller was sent only one short answer.
  void add(Descriptor socket, bool is_light, Time now);
  // Closes connections, oldest first, until one is neither acknowledged nor out of time.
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
  int closed_at_once_ = 0;  // in the period that ends at period_ends_
  Time period_ends_;
};

}  // namespace stillalive

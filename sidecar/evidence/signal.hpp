#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// Each has a row in verdict/causes.cpp, in this order, which says what it means for the app.
enum class Cause : uint8_t {
  prompt_pass,
  busy_pass,
  answers,
  cleared,
  vanished,
  streams,
  back_end,
  late_pass,
  side_answers,
  accepted,
  liveness_error,
  health_answer,
  process_running,
  request_read,
  canary,
  calling_out,
  transferring,
  database_down,
  queue_moves,
  unreachable,
  lasting_wait,
  refusal,
  migrating,
};
constexpr size_t cause_count = static_cast<size_t>(Cause::migrating) + 1;

// One thing that a source has found.
struct Signal {
  Cause cause{};
  uint16_t port = 0;  // of the service that it is about, if any
  int count = 0;
  Duration span{};  // how long it took, or the time in which it was counted
};

// A value that is not known is absent.
struct Measurements {
  enum class Slots : uint8_t { accounted_for, leaked, unread };

  std::optional<Duration> request_wait;  // of a request that arrives now
  bool had_long_wait = false;            // within Limits::longest_lull()
  std::optional<Duration> old_requests;  // since requests began to wait for old_age or more
  std::optional<Duration> unanswered;    // for how long clients have gone unanswered; 0 while they are served
  Slots slots{};
  bool slots_are_fresh = false;     // read at this step
  bool database_is_unsure = false;  // a check that could prove an outage is under way
  bool learns_refusals = false;  // connects fail in a healthy pod, so close reports are needed to see which
};

// What the sources have found in one observation.
struct Findings {
  std::vector<Signal> signals;
  Measurements measured;

  void raise(const Signal& signal) { signals.push_back(signal); }
};

}  // namespace stillalive

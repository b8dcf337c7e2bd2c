#pragma once

#include <optional>

#include "base/time.hpp"

namespace stillalive {

// What readiness needs to have observed.
struct ReadinessNeeds {
  bool answer = false;               // a probe waits for an answer of app.url
  bool sample = false;               // a probe waits for a socket sample
  std::optional<Duration> interval;  // between requests to app.url, whether or not a probe waits
  Duration longest_wait{};           // the longest request wait that must be measurable
  bool sampling = false;             // keep sampling, although the routes pass
  bool sampling_is_close = false;    // sample twice as often as otherwise
  bool database = false, peers = false;
};

}  // namespace stillalive

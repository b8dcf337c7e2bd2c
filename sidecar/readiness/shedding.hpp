#pragma once

#include <optional>

#include "base/time.hpp"

namespace stillalive {

// Readiness under readiness.max_wait. Pure. scripts/simulate measures any change to it.
class Shedding {
 public:
  // Call at each /readyz. `wait` is how long a request that arrives now would wait, if that is known.
  bool drains(std::optional<Duration> wait, Duration max_wait, Time /*now*/) { return wait > max_wait; }
};

}  // namespace stillalive

#pragma once

#include <optional>
#include <utility>

#include "base/time.hpp"

namespace stillalive {

// Readiness under readiness.max_wait. scripts/simulate measures any change to it.
//
// An ingress refuses requests only while no pod is ready. In a large fleet the pods would turn ready one by
// one, and each get the whole fleet's load. So a pod that was far over max_wait ("flooded") turns ready only
// at a multiple of 4 * max_wait on the wall clock (a "beat"), together with the others.
class Shedding {
 public:
  // `wait` is how long a request that arrives now would wait, if known. `wall_time` counts from the epoch.
  bool drains(std::optional<Duration> wait, Duration max_wait, Duration wall_time) {
    if (wait > max_wait * 8) flooded_at_ = wall_time;
    const int64_t beat = wall_time / (max_wait * 4);
    const bool is_on_beat = std::exchange(beat_, beat) != beat;
    const bool was_flooded = flooded_at_ && std::chrono::abs(wall_time - *flooded_at_) < max_wait * 30;
    return drains_ = wait > max_wait || (drains_ && was_flooded && !is_on_beat);
  }

 private:
  std::optional<Duration> flooded_at_;
  int64_t beat_ = 0;
  bool drains_ = false;
};

}  // namespace stillalive

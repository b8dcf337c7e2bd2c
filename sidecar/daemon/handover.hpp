#pragma once

#include <array>
#include <atomic>
#include <type_traits>

#include "readiness/readiness.hpp"
#include "report/report.hpp"
#include "serve/redirects.hpp"
#include "settings/load.hpp"
#include "verdict/liveness.hpp"

namespace stillalive {

// A value that stays whole if its writer is killed midway: a write goes to a spare copy, then switches to it.
template <class Value>
class Kept {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  void store(const auto& fill) {
    const int spare = current_ == 0 ? 1 : 0;
    fill(copies_.at(static_cast<size_t>(spare)));
    current_ = spare;
  }
  const Value* load() const { return current_ < 0 ? nullptr : &copies_.at(static_cast<size_t>(current_)); }

 private:
  std::atomic<int> current_ = -1;
  std::array<Value, 2> copies_;
};

// Memory shared by the keeper and its workers, so that a new worker goes on where the last one died.
struct Handover {
  struct Memory {
    LivenessMemory liveness;
    ReadinessMemory readiness;
    PodPhase phase;
    Elapsed elapsed;
  };
  struct ConfigText {
    size_t size;
    std::array<char, largest_config> bytes;
  };
  struct HoldEnd {
    size_t value;  // a hash of the annotation's text
    Time at;
  };

  // The keeper reads these to tell that the serving thread and the watching thread still run.
  std::atomic<uint64_t> connections_accepted = 0, steps_taken = 0;
  std::atomic<int> serving_thread = 0;

  // Written by the keeper for the next worker to log. The keeper itself never logs, because that can block.
  uint64_t restarts = 0;
  int last_wait_status = 0;
  bool last_was_wedged = false;

  RedirectProofs redirect_proofs;  // used only by the serving thread
  Kept<Memory> memory;
  Kept<ConfigText> config, tuning;  // the last good reload of the file, and of the annotations
  Kept<HoldEnd> hold;
};

}  // namespace stillalive

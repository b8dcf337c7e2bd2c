#pragma once

#include "evidence/observation.hpp"
#include "verdict/standing.hpp"
#include "verdict/state.hpp"

namespace stillalive {

// What is known of one run of the app. Plain bytes, so that it can outlive the worker process.
struct AppRun {
  bool started = false;  // it has answered or made progress on this listener
  bool has_passed = false;
  std::optional<Answer::Kind> last_answer;  // of app.url
  Duration last_took{};
  Duration since_progress{};
  bool progressed_while_late = false;
  bool liveness_fails = false;
  Standing standing;
  std::array<Duration, reason_count> clocks{};
  std::optional<Reason> death;
  uint64_t failed_probes = 0;  // since the death

  Duration& clock(Reason reason) { return clocks.at(static_cast<size_t>(reason)); }
  Duration clock(Reason reason) const { return clocks.at(static_cast<size_t>(reason)); }
};

}  // namespace stillalive

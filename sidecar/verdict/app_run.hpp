#pragma once

#include "evidence/observation.hpp"
#include "verdict/standing.hpp"
#include "verdict/state.hpp"

namespace stillalive {

// How the liveness route has fared.
struct LivenessRoute {
  bool fails = false;       // its last answer was no pass; on the ladder, lateness fails too
  bool was_late = false;    // since its last prompt pass
  bool answers = false;     // the last word came from the app, and was no refusal
  bool has_passed = false;  // promptly
  bool unasked = false;     // the sidecar could not ask it
};

// What is known of one run of the app. Plain bytes, so that it can outlive the worker process.
struct AppRun {
  bool started = false;  // it has answered or made progress on this listener
  bool has_passed = false;
  std::optional<Answer::Kind> last_answer;  // of app.url
  Duration last_took{};
  Duration since_progress{};
  bool progressed_while_late = false;
  LivenessRoute route;
  Standing standing;
  bool deaf = false;  // as the last sample was
  std::array<Duration, reason_count> clocks{};
  std::optional<Reason> death;
  uint64_t failed_probes = 0;  // since the death

  Duration& clock(Reason reason) { return clocks.at(static_cast<size_t>(reason)); }
  Duration clock(Reason reason) const { return clocks.at(static_cast<size_t>(reason)); }
};

}  // namespace stillalive

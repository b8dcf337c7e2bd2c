#pragma once

#include "evidence/observation.hpp"
#include "verdict/active_signals.hpp"
#include "verdict/state.hpp"

namespace stillalive {

// How the liveness route has fared.
struct LivenessRoute {
  std::optional<Time> failing_since;  // when the first request since the last prompt pass was made
  std::optional<Time> late_pass_at;
  bool was_late = false;    // since its last prompt pass
  bool answers = false;     // the last result came from the app: a pass, an error or a dropped request
  bool has_passed = false;  // promptly
  bool unasked = false;     // the sidecar could not ask it

  bool fails() const { return failing_since.has_value(); }
};

// What is known of the app since its listener appeared.
struct AppRun {
  bool started = false;                     // it has answered or made progress on this listener
  bool has_passed = false;                  // either route, promptly or late
  std::optional<Answer::Kind> last_answer;  // of app.url
  Duration last_took{};
  Duration waited{};  // for app.url's next answer; kept here, since a new worker starts a new request
  Duration since_progress{};
  bool progressed_while_late = false;
  LivenessRoute route;
  ActiveSignals signals;
  std::array<Duration, reason_count> clocks{}, put_off{};  // by Reason; see Pace
  std::optional<Reason> death;

  Duration& clock(Reason reason) { return clocks.at(static_cast<size_t>(reason)); }
  Duration clock(Reason reason) const { return clocks.at(static_cast<size_t>(reason)); }
};

}  // namespace stillalive

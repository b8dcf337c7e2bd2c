#pragma once

#include <optional>
#include <string>

#include "evidence/reader.hpp"
#include "verdict/limits.hpp"
#include "verdict/state.hpp"

namespace stillalive {

// The clock that is closest to its limit.
struct Countdown {
  Reason reason{};
  Duration elapsed{}, limit{};
  bool paused = false;
};

// What a verdict rests on. A phrase is empty when there is no such evidence.
struct Facts {
  bool sockets_visible = false;
  bool listening = false;
  std::optional<Duration> late;           // app.url's last or present wait, if that has reached the budget
  std::optional<Duration> health_waited;  // by the oldest unanswered request to app.url
  std::string last_answer, progress, sign_of_life, blame;
  std::string liveness_answer;
  std::optional<Time> liveness_failing_since;
  bool liveness_has_passed = false;  // on this listener
  bool is_vetoed = false;            // the route fails, and only give_up_after bounds the wait
  std::vector<Signal> signals;       // all that are active
  Measurements measured;
  Duration no_progress{}, no_sign_of_life{};
  Duration lag{};
  std::optional<Listeners> listeners;
  std::optional<Clients> clients;
  std::optional<Answer::Kind> health_answer;  // if one came at this step
  std::optional<Time> served_at;              // when clients last seemed to be served, in any run
  bool database_outage = false;               // confirmed by a check that has passed before
};

// What to do with a liveness probe.
enum class LivenessAction {
  pass,
  redirect,  // to the author's route, so that the kubelet decides; fail it where that is impossible
  fail,      // that route could not confirm the death
};

struct Verdict {
  State state = State::starting;
  std::optional<Reason> reason;
  std::optional<Countdown> countdown;
  LivenessAction action{};
  bool passes_for_kubelet = false;  // the redirected probe passes, although the sidecar's own request fails
  Facts facts;
  std::string message;
  State living_state = State::starting;  // what `state` would be, were the app not dead
  bool is_new_run = false;               // at this step

  // For observe/plan.cpp, which decides what to look at next.
  bool troubled = true;   // a route is late or fails, so socket samples are needed
  bool at_stake = false;  // one missed answer could change the state, so close reports are needed
};

}  // namespace stillalive

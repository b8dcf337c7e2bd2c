#pragma once

#include <optional>
#include <string>

#include "evidence/clients.hpp"
#include "evidence/signal.hpp"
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
struct Grounds {
  bool sockets_visible = false;
  bool listening = false;
  std::optional<Duration> late;
  std::string last_answer, progress, sign_of_life, blame;
  std::string liveness_answer;
  bool liveness_fails = false;
  bool is_vetoed = false;  // on the ladder: the route fails, and only give_up_after bounds the wait
  Signals signals;         // all that stand
  Duration no_progress{}, no_sign_of_life{};
  Duration lag{};
  uint32_t queue_length = 0, queue_limit = 0;
  Clients clients;
  std::optional<Duration> request_wait;
  Duration unanswered_for{};
  std::optional<Answer::Kind> health_answer;  // if one came at this step
  bool database_outage = false;               // confirmed by a check that has passed before
};

struct Verdict {
  State state = State::starting;
  std::optional<Reason> reason;
  std::optional<Countdown> countdown;
  Grounds grounds;
  std::string message;
  State living_state = State::starting;  // what `state` would be, were the app not dead
  bool is_new_run = false;               // at this step

  // For the plan.
  bool troubled = true;          // there is something for the sockets to explain
  bool watches_clients = false;  // their requests have grown old
  bool doubts_clients = false;   // and that has lasted
  bool at_stake = false;         // missing an answer to a client now could change the state
  bool booting = false;          // the liveness route has not passed in this run of the app

  bool needs_sockets(std::optional<Duration> health_waited, std::optional<Duration> liveness_waited,
                     const Limits& limits) const {
    return watches_clients || has_trouble(health_waited, liveness_waited, limits);
  }

  // From halfway, so that there are two samples to compare by the time a request is late.
  bool has_trouble(std::optional<Duration> health_waited, std::optional<Duration> liveness_waited,
                   const Limits& limits) const {
    return troubled || health_waited >= limits.late_after() / 2 ||
           (limits.ladder() &&
            liveness_waited >= std::min(limits.prompt_within() / 2, limits.hung_after / 4));
  }
};

}  // namespace stillalive

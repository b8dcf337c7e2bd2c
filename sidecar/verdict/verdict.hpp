#pragma once

#include <optional>
#include <string>

#include "verdict/state.hpp"
#include "verdict/traffic.hpp"

namespace stillalive {

// The clock that is closest to its limit.
struct Countdown {
  Reason reason{};
  Duration elapsed{}, limit{};
  bool paused = false;
};

// What a verdict rests on. A phrase is empty when there is no such evidence.
struct Evidence {
  bool sockets_visible = false;
  bool listening = false;
  std::optional<Duration> late;
  std::string last_answer, progress, sign_of_life, blame;
  Duration no_progress{}, no_sign_of_life{};
  Duration lag{};
  uint32_t queue_length = 0, queue_limit = 0;
  Traffic traffic;
  bool database_outage = false;  // confirmed by a check that has passed before
};

struct Verdict {
  State state = State::starting;
  std::optional<Reason> reason;
  std::optional<Countdown> countdown;
  Evidence evidence;
  std::string message;
};

}  // namespace stillalive

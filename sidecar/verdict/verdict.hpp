#pragma once

#include <optional>
#include <string>

#include "evidence/clients.hpp"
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
  Duration no_progress{}, no_sign_of_life{};
  Duration lag{};
  uint32_t queue_length = 0, queue_limit = 0;
  Clients clients;
  int kept_alive_answers = 0;
  bool database_outage = false;  // confirmed by a check that has passed before
};

struct Verdict {
  State state = State::starting;
  std::optional<Reason> reason;
  std::optional<Countdown> countdown;
  Grounds grounds;
  std::string message;
  bool troubled = true;  // there is something for the sockets to explain

  // From halfway, so that there are two samples to compare by the time a request is late.
  bool needs_sockets(std::optional<Duration> waited, const Limits& limits) const {
    return troubled || waited >= limits.patience() / 2;
  }
};

}  // namespace stillalive

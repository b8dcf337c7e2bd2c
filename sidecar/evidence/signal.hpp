#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// How long a signal stands. The verdict turns each into a time, since sources know no limits.
enum class Hold : uint8_t {
  step,
  sample,   // until the next socket sample
  lull,     // through the pause that a busy app may make between answers
  retries,  // through the pause that an app makes between attempts to reconnect
};

// One thing that a source has found. verdict/causes.cpp says what it means for the app.
struct Signal {
  std::string_view cause;  // a name in that table
  uint16_t port = 0;       // what it is about, where that is a port
  int count = 0;
  Duration span{};  // how long it took, or the time in which it was counted
  Hold hold = Hold::step;
};

using Signals = std::vector<Signal>;

}  // namespace stillalive

#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace stillalive {

using namespace std::chrono_literals;

// The steady clock starts at the node's boot. This one starts a year before, so that a Time that was never
// set means "long ago" on a new node too.
struct Clock : std::chrono::steady_clock {
  static constexpr time_point boot{std::chrono::years(1)};
  static time_point now() { return boot + steady_clock::now().time_since_epoch(); }
};
using Time = Clock::time_point;
using Duration = Clock::duration;
using WallTime = std::chrono::system_clock::time_point;

constexpr Duration longest_duration = 24h;

constexpr double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Reads "800ms", "1.5s" or "1m30s". Throws InputError.
Duration parse_duration(std::string_view text);

// The exact form that parse_duration reads back: "1m30s".
std::string write_duration(Duration duration);

// A rounded form for people: "12 ms", "4.2 s", "3 min 5 s".
std::string describe(Duration duration);

// RFC 3339 in UTC, with milliseconds.
std::string write_time(WallTime time);

}  // namespace stillalive

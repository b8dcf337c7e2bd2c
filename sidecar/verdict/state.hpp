#pragma once

#include <array>
#include <string_view>

namespace stillalive {

enum class State { starting, healthy, failing, busy, waiting, stalled, dead, unknown };

constexpr std::array<std::string_view, 8> state_names{"starting", "healthy", "failing", "busy",
                                                      "waiting",  "stalled", "dead",    "unknown"};

constexpr std::string_view name(State state) { return state_names.at(static_cast<size_t>(state)); }

// Why an app is dead. Each has a row in the table of clocks, in this order.
enum class Reason { hung, stuck, gone, self_reported, never_recovered, slots_leaked, given_up, unanswered };
constexpr size_t reason_count = 8;

std::string_view name(Reason reason);

}  // namespace stillalive

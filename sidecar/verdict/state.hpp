#pragma once

#include <array>
#include <string_view>

namespace stillalive {

enum class State { starting, healthy, failing, busy, waiting, stalled, dead, unknown };

constexpr std::array<std::string_view, 8> state_names{"starting", "healthy", "failing", "busy",
                                                      "waiting",  "stalled", "dead",    "unknown"};

// Why an app is dead. Each has a clock of its own.
enum class Reason { hung, stuck, gone, self_reported, never_recovered, slots_leaked };

constexpr std::array<std::string_view, 6> reason_names{"hung",          "stuck",           "gone",
                                                       "self_reported", "never_recovered", "slots_leaked"};

// What sets each clock back.
constexpr std::array<std::string_view, 6> reason_remedies{"any answer to a client, or a sign of life",
                                                          "any answer to a client",
                                                          "a listener that answers",
                                                          "a passing answer from liveness.url",
                                                          "a passing answer from app.url",
                                                          "the gauge falling back to zero"};

constexpr std::string_view name(State state) { return state_names.at(static_cast<size_t>(state)); }
constexpr std::string_view name(Reason reason) { return reason_names.at(static_cast<size_t>(reason)); }

}  // namespace stillalive

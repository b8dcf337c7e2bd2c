#pragma once

#include <array>
#include <string_view>

#include "verdict/state.hpp"

namespace stillalive {

// A State describes only app.url, which can mislead. `status` then opens with one of these instead.
enum class Trouble { none, database_down, unanswered, liveness_failing, overloaded, redirected };

constexpr std::array<std::string_view, 6> trouble_names{
    "", "database down", "clients unanswered", "liveness failing", "overloaded", "redirected"};

struct Condition {
  State state{};
  Trouble trouble{};

  bool is_well() const { return state == State::healthy && trouble == Trouble::none; }
  std::string_view name() const {
    return trouble == Trouble::none ? stillalive::name(state)
                                    : trouble_names.at(static_cast<size_t>(trouble));
  }
};

}  // namespace stillalive

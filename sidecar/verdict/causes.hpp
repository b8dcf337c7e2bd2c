#pragma once

#include <array>
#include <span>
#include <string>

#include "evidence/signal.hpp"

namespace stillalive {

// What a signal does to the clocks. The table of clocks says which each sets back or stops.
enum class Effect : uint8_t { none, pass, progress, sign_of_life, excuse, proof };

constexpr std::array<std::string_view, 6> effect_names{"none",         "pass",   "progress",
                                                       "sign of life", "excuse", "proof"};
constexpr std::string_view name(Effect effect) { return effect_names.at(static_cast<size_t>(effect)); }

class Effects {
 public:
  constexpr Effects(std::initializer_list<Effect> effects = {}) {
    for (const Effect effect : effects) add(effect);
  }
  constexpr void add(Effect effect) { bits_ |= 1U << static_cast<unsigned>(effect); }
  constexpr bool meets(Effects other) const { return (bits_ & other.bits_) != 0; }

 private:
  unsigned bits_ = 0;
};

struct Cause {
  std::string_view name;
  Effect on_ladder, off_ladder;  // with and without liveness.give_up_after
  std::string_view phrase;       // may name {count}, {s} for its plural, {port}, and {span} or {age}
  bool moves_backlog = false;    // so clients without an answer are a sign of overload, not of a hang

  Effect effect(bool ladder) const { return ladder ? on_ladder : off_ladder; }
};

constexpr size_t most_causes = 40;

// Where several stand at once, the earlier row is the one that is named.
std::span<const Cause> causes();
size_t row_of(std::string_view cause);

std::string describe(const Signal& signal);

}  // namespace stillalive

#pragma once

#include <array>
#include <string>

#include "evidence/signal.hpp"

namespace stillalive {

// What a signal does to the clocks. The table of clocks says which each sets back or stops.
enum class Effect : uint8_t { pass, progress, sign_of_life, excuse, proof };

constexpr std::array<std::string_view, 5> effect_names{"pass", "progress", "sign of life", "excuse", "proof"};
constexpr std::string_view name(Effect effect) { return effect_names.at(static_cast<size_t>(effect)); }

// What a signal shows about the app, besides its effect on the clocks.
enum class Shows : uint8_t {
  service,  // clients are served
  work,     // a late app is `busy`, and not `stalled`
  backlog,  // so clients without an answer are a sign of overload, and not of a hang
  blame,    // a late app is `waiting`
};

template <class Enum>
class Set {
 public:
  constexpr Set(std::initializer_list<Enum> members = {}) {
    for (const Enum member : members) bits_ |= 1U << static_cast<unsigned>(member);
  }
  constexpr bool has(Enum member) const { return (bits_ >> static_cast<unsigned>(member) & 1) != 0; }

 private:
  unsigned bits_ = 0;
};
using Effects = Set<Effect>;

// When a signal expires.
enum class Hold : uint8_t {
  step,    // at the next step
  sample,  // at the next socket sample
  lull,    // after Limits::longest_lull()
};

struct CauseRule {
  Cause cause;
  std::string_view name;
  Effect effect;
  Hold hold;
  Set<Shows> shows;
  std::string_view phrase;  // may name {count}, {s} for its plural, {port}, and {span} or {age}
};

// Where several signals are active at once, messages name the one in the earliest row.
const std::array<CauseRule, cause_count>& cause_rules();
inline const CauseRule& rule_of(Cause cause) { return cause_rules().at(static_cast<size_t>(cause)); }

std::string describe(const Signal& signal);

}  // namespace stillalive

#pragma once

#include <ranges>

#include "report/condition.hpp"
#include "verdict/causes.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

// The durations that `status` shows. Unlike the rule's clocks, they never pause.
struct Elapsed {
  void note(const Verdict& verdict, Condition now_in, bool ready, Time now) {
    if (condition_since == Time() || now_in.name() != condition.name()) condition_since = now;
    condition = now_in;
    unready_since = ready ? std::nullopt : std::optional(unready_since.value_or(now));

    const Facts& facts = verdict.facts;
    if (verdict.is_new_run) last_progress.reset();
    // A late readiness route is trouble too, though no clock runs while the liveness route passes.
    const bool is_late = facts.late && verdict.living_state != State::failing;
    std::optional<Time> began = facts.liveness_failing_since;
    if (is_late) began = std::min(began.value_or(now), now - facts.health_waited.value_or(0s));
    trouble_since = began ? trouble_since.value_or(*began) : began;
    // Backwards, so that the first in the table is the one that is kept.
    for (const Signal& signal : facts.signals | std::views::reverse) {
      const Effect effect = rule_of(signal.cause).effect;
      if (effect == Effect::progress) last_progress = signal, progress_at = now;
      if (effect != Effect::excuse && effect != Effect::proof) sign_of_life_at = now;
    }
  }

  Duration no_progress(Time now) const { return now - std::max(progress_at, trouble_since.value_or(now)); }
  Duration no_sign_of_life(Time now) const {
    return now - std::max(sign_of_life_at, trouble_since.value_or(now));
  }

  Condition condition;
  Time condition_since;
  std::optional<Time> unready_since, trouble_since;
  std::optional<Signal> last_progress;
  Time progress_at, sign_of_life_at;
};

}  // namespace stillalive

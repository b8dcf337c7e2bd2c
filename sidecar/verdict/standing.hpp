#pragma once

#include <array>
#include <optional>

#include "verdict/causes.hpp"
#include "verdict/limits.hpp"

namespace stillalive {

// The signals that still hold: the latest of each cause. Plain bytes, for a worker of the same program.
class Standing {
 public:
  void raise(const Signal& signal, const Limits& limits) {
    const size_t row = row_of(signal.cause);
    signals_.at(row) = signal;
    left_.at(row) = signal.hold == Hold::retries ? limits.longest_retry_pause()
                    : signal.hold == Hold::lull  ? limits.longest_lull()
                                                 : 0s;
  }

  // Drops the signals of this hold whose time is over.
  void expire(Hold hold, Duration elapsed = 0s) {
    for (size_t row = 0; row < most_causes; ++row) {
      if (!signals_[row] || signals_[row]->hold != hold) continue;
      left_[row] -= elapsed;
      if (left_[row] <= 0s) signals_[row].reset();
    }
  }

  const std::optional<Signal>& operator[](std::string_view cause) const { return signals_.at(row_of(cause)); }

  Duration span_of(std::string_view cause) const { return (*this)[cause].value_or(Signal{}).span; }

  // The first in the table that has one of these effects.
  const Signal* first(Effects effects, bool ladder) const {
    for (size_t row = 0; row < causes().size(); ++row) {
      if (signals_[row] && effects.meets({causes()[row].effect(ladder)})) return &*signals_[row];
    }
    return nullptr;
  }

  Signals all() const {
    Signals all;
    for (const auto& signal : signals_) {
      if (signal) all.push_back(*signal);
    }
    return all;
  }

 private:
  std::array<std::optional<Signal>, most_causes> signals_;
  std::array<Duration, most_causes> left_{};
};

}  // namespace stillalive

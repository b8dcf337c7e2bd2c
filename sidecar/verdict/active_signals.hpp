#pragma once

#include "verdict/causes.hpp"

namespace stillalive {

// The latest signal of each cause, until it expires.
class ActiveSignals {
 public:
  void raise(const Signal& signal, Time now) {
    entries_.at(static_cast<size_t>(signal.cause)) = {signal, now};
  }

  // Drops the signals of this hold that were raised at `time` or before.
  void expire(Hold hold, Time time) {
    for (auto& entry : entries_) {
      if (entry && rule_of(entry->signal.cause).hold == hold && entry->raised <= time) entry.reset();
    }
  }

  // The first in the table of causes that has one of these effects, or that shows this; null if none does.
  const Signal* first(Effects effects) const {
    return first_if([=](const CauseRule& rule) { return effects.has(rule.effect); });
  }
  const Signal* first(Shows shows) const {
    return first_if([=](const CauseRule& rule) { return rule.shows.has(shows); });
  }
  bool has(Cause cause) const { return entries_.at(static_cast<size_t>(cause)).has_value(); }

  std::vector<Signal> all() const {
    std::vector<Signal> all;
    for (const auto& entry : entries_) {
      if (entry) all.push_back(entry->signal);
    }
    return all;
  }

 private:
  struct Entry {
    Signal signal;
    Time raised;
  };

  const Signal* first_if(const auto& matches) const {
    for (const auto& entry : entries_) {
      if (entry && matches(rule_of(entry->signal.cause))) return &entry->signal;
    }
    return nullptr;
  }

  std::array<std::optional<Entry>, cause_count> entries_;
};

}  // namespace stillalive

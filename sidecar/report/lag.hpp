#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "base/time.hpp"

namespace stillalive {

// The loop lag of the last ten seconds, in a fixed size however often it is sampled. It is absent once the
// last sample is stale.
class RecentLag {
 public:
  static constexpr Duration span = 10s;

  void begin_sample(Time now) { pending_since_ = now; }
  void drop_sample() { pending_since_.reset(); }
  // The sample is stale after `lasts`.
  void end_sample(Duration lag, Time now, Duration lasts) {
    drop_sample();
    note_stall(lag, now, lasts);
    last_ = lag;
  }
  // A request has gone unread for this long so far.
  void note_stall(Duration lag, Time now, Duration lasts) {
    Slot& slot = slots_.at(static_cast<size_t>(now.time_since_epoch() / slot_length) % slots_.size());
    slot = {now, now - slot.at < slot_length ? std::max(slot.worst, lag) : lag};
    fresh_until_ = now + lasts;
  }

  bool is_pending() const { return pending_since_.has_value(); }
  // How long the sample under way has waited.
  Duration pending(Time now) const { return now - pending_since_.value_or(now); }
  std::optional<Duration> current(Time now) const { return worst(now, 1200ms); }
  // The last sample always counts, since there may be none in the span.
  std::optional<Duration> worst(Time now, Duration within = span) const {
    if (now > fresh_until_ && !pending_since_) return std::nullopt;
    Duration worst = std::max(last_, pending(now));
    for (const Slot& slot : slots_) {
      if (now - slot.at <= within) worst = std::max(worst, slot.worst);
    }
    return worst;
  }

 private:
  static constexpr Duration slot_length = 500ms;
  struct Slot {
    Time at;
    Duration worst{};
  };

  std::array<Slot, span / slot_length + 1> slots_{};
  std::optional<Time> pending_since_;
  Duration last_{};
  Time fresh_until_;
};

}  // namespace stillalive

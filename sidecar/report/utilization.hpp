#pragma once

#include <algorithm>
#include <bitset>
#include <optional>

#include "base/time.hpp"

namespace stillalive {

// The share of the sidecar's requests that the app did not read at once: of the last 60, or of those in the
// last minute if they are more.
class Utilization {
 public:
  static constexpr Duration at_once = 2500us;

  // `interval` is the usual time between samples. A slow sample also counts for those that it delayed.
  void add(Duration lag, Duration interval, Time now) {
    kept_ = std::clamp<size_t>(static_cast<size_t>(1min / interval), 60, most);
    push(lag > at_once, std::max<size_t>(1, held_back(lag + interval, interval, now)));
    sampled_at_ = now;
    if (lag > at_once * 20) stalled_at_ = now;
  }

  // If clients wait while the samples show no lag, the samples do not measure what serves the clients. The
  // share is then unknown for ten minutes.
  void compare(std::optional<Duration> request_wait, Duration worst_lag, Time now) {
    if (request_wait >= 1s)
      blind_until_ = worst_lag * 20 < request_wait && now - stalled_at_ > 1min ? now + 10min : Time();
  }

  // `stall` is how long the sample under way has waited.
  std::optional<double> share(Duration stall, Duration interval, Time now) const {
    Utilization all = *this;
    all.push(true, held_back(stall, interval, now));
    if (all.known_ < fewest || now < blind_until_) return std::nullopt;
    return static_cast<double>((all.busy_ << (most - all.known_)).count()) / static_cast<double>(all.known_);
  }

 private:
  static constexpr size_t fewest = 20, most = 600;

  size_t held_back(Duration lag, Duration interval, Time now) const {
    return static_cast<size_t>(std::min(lag, now - sampled_at_) / interval);
  }

  void push(bool is_busy, size_t count) {
    count = std::min(count, most);
    busy_ <<= count;
    if (is_busy) busy_ |= ~std::bitset<most>() >> (most - count);
    known_ = std::min(kept_, known_ + count);
  }

  std::bitset<most> busy_;  // one bit a sample, the newest in bit 0
  size_t known_ = 0, kept_ = 60;
  Time sampled_at_, blind_until_, stalled_at_;
};

}  // namespace stillalive

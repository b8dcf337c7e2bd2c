#pragma once

#include <algorithm>
#include <bitset>
#include <optional>

#include "base/time.hpp"

namespace stillalive {

// The share of the last minute in which the app could not take a canary at once. Pure.
class Utilization {
 public:
  // A canary speaks for all the time since the one before it.
  void add(Duration took, Time now) {
    if (!until_) until_ = now - took - tick;
    const auto ticks = (now - *until_) / tick;
    *until_ += ticks * tick;
    const size_t count = std::min(static_cast<size_t>(ticks), size);
    busy_ <<= count;
    if (took > at_once) busy_ |= ~std::bitset<size>() >> (size - count);
    known_ = std::min(size, known_ + count);
  }
  void skip_gap() { until_.reset(); }

  // Clients that wait while the canary does not show that it never reaches what serves them.
  void compare(std::optional<Duration> request_wait, Duration worst_lag, Time now) {
    if (request_wait >= 1s) blind_until_ = worst_lag * 20 < request_wait ? now + 10min : Time();
  }

  // `pending` is how long the canary under way has waited.
  std::optional<double> share(Duration pending, Time now) const {
    if (known_ == 0 || now < blind_until_) return std::nullopt;
    Utilization all = *this;
    if (pending > tick) all.add(pending, now);
    return static_cast<double>(all.busy_.count()) / static_cast<double>(all.known_);
  }

 private:
  static constexpr Duration at_once = 2500us, tick = 100ms;
  static constexpr size_t size = 1min / tick;

  std::bitset<size> busy_;
  size_t known_ = 0;
  std::optional<Time> until_;
  Time blind_until_;
};

}  // namespace stillalive

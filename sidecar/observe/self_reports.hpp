#pragma once

#include "observe/poller.hpp"
#include "protocol/gauge.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// What the app says of itself: liveness.url, and the gauge on liveness.slots_url.
class SelfReports {
 public:
  SelfReports(Network& network, std::function<void(const Answer&)> on_liveness,
              std::function<void(const SlotReading&)> on_slots);

  // Starts what is due, and returns when more will be. `own_requests` are the sidecar's others, open now.
  Time poll(const Settings& settings, int own_requests, Time now);
  void stop();

 private:
  Time poll_liveness(const Settings& settings, Time now);
  Time poll_slots(const Settings& settings, int own_requests, Time now);
  void finish_slots(const Answer& answer);

  std::function<void(const SlotReading&)> on_slots_;
  Poller liveness_, slots_;
  bool liveness_fails_ = false, gauge_is_missing_ = false;
  std::optional<GaugeReader> gauge_;
  SlotReading reading_;
};

}  // namespace stillalive

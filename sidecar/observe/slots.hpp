#pragma once

#include "observe/poller.hpp"
#include "protocol/gauge.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Reads the gauge on liveness.slots_url.
class SlotWatch {
 public:
  SlotWatch(Network& network, std::function<void(const SlotReading&)> on_reading)
      : on_reading_(std::move(on_reading)),
        scrapes_(network, [this](const Answer& answer) { finish(answer); }) {}

  // Starts a scrape if one is due, and returns when to call again. `own_requests` is how many other requests
  // the sidecar has open to the app.
  Time poll(const Settings& settings, int own_requests, Time now);
  void stop() { scrapes_.stop(); }

 private:
  void finish(const Answer& answer);

  std::function<void(const SlotReading&)> on_reading_;
  Poller scrapes_;
  bool gauge_is_missing_ = false;
  std::optional<GaugeReader> gauge_;
  SlotReading reading_;
};

}  // namespace stillalive

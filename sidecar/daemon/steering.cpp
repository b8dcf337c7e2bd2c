#include "daemon/steering.hpp"

namespace stillalive {

std::shared_ptr<const Settings> settings_in_effect(const std::shared_ptr<const Settings>& settings) {
  if (!settings->bypass) return settings;
  const auto plain = std::make_shared<Settings>(*settings);
  plain->lag_interval.reset();
  Limits& limits = plain->limits;
  limits.bypass = true;
  limits.max_lag.reset();
  limits.has_peers = false;
  limits.on_database_outage = OutagePolicy::follow_app;
  // max_wait stays set, because with it the sidecar, not the kubelet, applies the author's readiness
  // thresholds.
  return plain;
}

Steering steering_of(const Settings& settings, Kept<Handover::HoldEnd>& hold, Time now) {
  const size_t value = std::hash<std::string>()(settings.hold_text);
  // A typing error in a new value must not end the hold that is in force.
  if (hold.load() == nullptr || (hold.load()->value != value && !settings.has_bad_hold))
    hold.store([&](auto& end) { end = {value, settings.hold ? now + *settings.hold : Time()}; });
  return {.held_until = settings.bypass || settings.observe_only ? Time() : hold.load()->at,
          .tuned = settings.tuned,
          .problems = settings.annotation_problems};
}

}  // namespace stillalive

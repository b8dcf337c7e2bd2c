#pragma once

#include "daemon/handover.hpp"

// How the hold and bypass annotations take effect.
namespace stillalive {

// `settings`, but in a bypass without the features that would make probes differ from the author's.
std::shared_ptr<const Settings> settings_in_effect(const std::shared_ptr<const Settings>& settings);

// A hold counts from when its value was first read, by this worker or an earlier one.
Steering steering_of(const Settings& settings, Kept<Handover::HoldEnd>& hold, Time now);

}  // namespace stillalive

#pragma once

#include "client/own_sockets.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Writes the app's stacks to its log or the sidecar's, and logs the outcome. Blocks until `deadline` at most.
// It kills a Go or Python app, so use it only when the kubelet is about to. `idle_loop` is from ThreadWatch.
void take_stacks(const Settings& settings, const std::string& idle_loop, OwnSockets& own, Time deadline);

}  // namespace stillalive

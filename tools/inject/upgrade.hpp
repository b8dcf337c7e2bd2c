#pragma once

// Makes a sidecar that an earlier release or the kustomize component wrote into one of inject's own.

#include "inject/record.hpp"

namespace stillalive::manifest {

bool needs_upgrade(const Value& sidecar, const Entry& entry);

// Removes the sidecar's derived flags and restores the author's probes, but keeps what the user has tuned.
// `image` is that of --image, or empty. Throws Obstacle.
void upgrade(const Workload& workload, Value& sidecar, Value& app, Entry& entry, const std::string& image);

}  // namespace stillalive::manifest

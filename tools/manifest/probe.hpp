#pragma once

// The author's probes, as the sidecar is given them.

#include "edit/value.hpp"
#include "settings/probe.hpp"

namespace stillalive::manifest {

using stillalive::Probe;
using stillalive::read_probes;

// Why the sidecar cannot send this probe as the kubelet does; nothing if it can. An unknown field counts too,
// whether new in Kubernetes or misspelt, because it could make the kubelet's probe of the sidecar fail.
std::optional<Obstacle> obstacle_to_asking(const Probe& probe, const Value& pod_spec);

// The values of the settings under `probes` that come from the app's container, by key.
std::vector<std::pair<std::string_view, std::vector<std::string>>> probe_settings(const Value& app,
                                                                                  const Value& pod_spec);

// A probe of the container that asks this port.
const Value* probe_on(const Value& container, int64_t port);

}  // namespace stillalive::manifest

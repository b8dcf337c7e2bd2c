#pragma once

// What release 0.1.0 wrote. A manifest that it injected is updated by the same rules, since its image rejects
// newer flags.

#include "manifest/container.hpp"
#include "manifest/probe.hpp"

namespace stillalive::manifest::first_release {

bool is_image(std::string_view image);
bool has_setting(std::string_view key);

// The flags to set in `sidecar` for these probes. Throws Obstacle.
std::vector<Flag> flags(const Value& sidecar, const Value& app, const Probes& probes, bool host_network);

// A probe that already asks the sidecar stays as it is.
void wire_probes(Value& app, const Probes& own, int64_t port, const Value& pod_spec);

}  // namespace stillalive::manifest::first_release

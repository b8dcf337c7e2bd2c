#pragma once

// The changes to a pod that liveness.stacks needs, and how to undo them.

#include "inject/record.hpp"
#include "manifest/sidecar.hpp"

namespace stillalive::manifest {

// The runtime in liveness.stacks. Empty if that is off.
std::string stacks_of(const Sidecar& sidecar);

// Why this app's stacks cannot be taken, and what to do about it. Empty if they can.
std::string obstacle_to_stacks(const Value& spec, const Value& app, std::string_view runtime, int64_t port);

// Gives the sidecar the app's user and group. Returns advice if the manifest does not name them.
std::string run_as_app(Value& sidecar, const Value& app, const Value& spec);

// Gives the app its preStop hook and, for Python, its variable. `entry` notes what remove_hook needs.
void add_hook(Value& app, Entry& entry, std::string_view runtime);
void remove_hook(Value& app, Entry& entry);

}  // namespace stillalive::manifest

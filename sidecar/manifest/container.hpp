#pragma once

// The container that inject adds.

#include "manifest/probe.hpp"
#include "manifest/workload.hpp"

namespace stillalive::manifest {

// With no settings yet but its port, and resources that keep the pod's QoS class.
Value new_sidecar(const Workload& workload, const std::string& name, int64_t port, bool native);

// Points a sidecar at what an app's own probes asked. Throws Refusal if it could not ask the same.
void set_app(Value& sidecar, const Value& app, const Probes& probes, bool host_network);

// Replaces a setting's flags; no values remove it. Values are text: the kubelet expands nothing in them.
void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values);

// Gives a setting through its variable. `source` holds `value` or `valueFrom`.
void set_variable(Value& sidecar, std::string_view key, Value source);

}  // namespace stillalive::manifest

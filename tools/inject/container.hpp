#pragma once

// The container that inject adds.

#include "inject/record.hpp"

namespace stillalive::manifest {

constexpr int64_t image_user = 65532;

// What is the same in every pod.
Value blank_sidecar(const Value& name, const Value& port);

// With no resources, and no settings yet but its port.
Value new_sidecar(const std::string& name, int64_t port, bool native);

// Gives the sidecar the probes of `app`, from which it derives its other settings.
void pass_probes(Value& sidecar, const Value& app, const Value& pod_spec, const Entry& entry);

// The sidecars of a pod share one volume, which shows them its annotations.
Value annotations_volume();
void add_annotations_volume(Value& pod_spec);
void mount_annotations(Value& sidecar);
// Returns whether there was one that no container mounts.
bool remove_annotations_volume(Workload& workload);

// The sidecar runs as the pod's user, or else the image's, because OpenShift refuses a fixed one. Only where
// the pod's is root, which runAsNonRoot would not let start, does it get its own.
void keep_from_root(Value& sidecar, const Value& pod_spec);

// Text in which the kubelet expands nothing.
std::string escape(std::string_view text);

bool has_flag(const Value& sidecar, std::string_view key);
bool has_variable(const Value& sidecar, std::string_view key);

// Replaces a setting's flags. The values are text, which it escapes.
void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values);

// Gives a setting through its variable. `value` is text that is already escaped, or a map for valueFrom.
void set_variable(Value& sidecar, std::string_view key, Value value);

}  // namespace stillalive::manifest

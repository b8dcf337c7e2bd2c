#pragma once

// The container that inject adds.

#include "inject/record.hpp"

namespace stillalive::manifest {

constexpr int64_t image_user = 65532;

// The fields that every sidecar has. `name` and `port` are Values, so that the policy can pass CEL code.
Value blank_sidecar(const Value& name, const Value& port);

// A sidecar with no resources, and no setting but its port. `native` makes it a restarting init container.
Value new_sidecar(const std::string& name, int64_t port, bool native);

// Gives the sidecar the probes of `app`, from which it derives its other settings.
void pass_probes(Value& sidecar, const Value& app, const Value& pod_spec, const Entry& entry);

// The sidecars of a pod share one volume, which shows them its annotations.
Value annotations_volume();
void add_annotations_volume(Value& pod_spec);
void mount_annotations(Value& sidecar);
// Removes the volume unless a container still mounts it. Returns whether it did.
bool remove_annotations_volume(Workload& workload);

// Sets runAsUser and runAsGroup only if the pod's user is root, with which runAsNonRoot would refuse to start
// the sidecar. Other pods get no fixed user, because OpenShift refuses one.
void keep_from_root(Value& sidecar, const Value& pod_spec);

// Doubles each $, so that the kubelet expands nothing in the text.
std::string escape(std::string_view text);

bool has_flag(const Value& sidecar, std::string_view key);
bool has_variable(const Value& sidecar, std::string_view key);

// Replaces a setting's flags with one for each value, escaped. With no values, removes them.
void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values);

// Gives a setting through its variable. `value` is text that is already escaped, or a map for valueFrom.
void set_variable(Value& sidecar, std::string_view key, Value value);

}  // namespace stillalive::manifest

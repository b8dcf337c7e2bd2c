#pragma once

// The container that inject adds.

#include "manifest/workload.hpp"

namespace stillalive::manifest {

// A setting as it stands among the arguments, where the kubelet expands $(NAME). No values: no flag.
struct Flag {
  std::string_view key;
  std::vector<std::string> values;
};

// What --image and --pull-secret were given. Both throw InputError.
std::string checked_image(const std::string& text);
std::string checked_pull_secret(const std::string& text);

// What is the same in every pod.
Value blank_sidecar(const Value& name, const Value& port);

// With no settings yet but its port, and resources that keep the pod's QoS class.
Value new_sidecar(const Workload& workload, const std::string& name, int64_t port, bool native);

// The sidecar runs as the pod's user, or else the image's, because OpenShift refuses a fixed one. Only where
// the pod's is root, which runAsNonRoot would not let start, does it get its own.
void keep_from_root(Value& sidecar, const Value& pod_spec);

// Text in which the kubelet expands nothing.
std::string escape(std::string_view text);

bool has_flag(const Value& sidecar, std::string_view key);

// Both replace a setting's flags. The values of the second are text, which it escapes.
void set_flag(Value& sidecar, const Flag& flag);
void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values);

// Gives a setting through its variable. `source` holds `value` or `valueFrom`.
void set_variable(Value& sidecar, std::string_view key, Value source);

}  // namespace stillalive::manifest

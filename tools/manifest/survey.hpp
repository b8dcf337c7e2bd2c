#pragma once

// What the other objects of the input mean for a workload.

#include "manifest/workload.hpp"

namespace stillalive::manifest {

struct Survey {
  std::vector<Value> limit_ranges;
  // Those that scale by the requests of the whole pod, by their target's name.
  std::multimap<std::string, Value> autoscalers;

  // Throws InputError.
  void add(const yaml::File& file);

  // The bounds for a container, from each LimitRange of the workload's namespace.
  std::vector<const Value*> limits_for(const Workload& workload) const;
  // Empty unless an autoscaler would count a sidecar's requests as the app's.
  std::string autoscaler_warning(const Workload& workload) const;
};

// Whether a variable or a mounted volume of the container comes from this Secret.
bool uses_secret(const Value& container, const Value& pod_spec, const std::string& secret);

constexpr std::string_view gke_note =
    "on GKE, an Ingress infers its health check only from a readiness probe on the serving port, and would "
    "now ask /; name the app's own path in a BackendConfig";

// Whether GKE's Ingress may infer its health check from the readiness probes in these manifests. Only a note
// depends on it, so it searches the text and parses nothing.
bool may_infer_health_check(const std::vector<std::string_view>& texts);

}  // namespace stillalive::manifest

#pragma once

// What the kustomize component in k8s/component wrote. It cannot write inject's annotation, so it keeps the
// fields of the author's probes in variables of the sidecar.

#include "inject/record.hpp"

namespace stillalive::manifest {

// A record entry for the component's sidecar. Nothing if the component did not write this pod.
std::optional<Entry> component_entry(const Workload& workload);

// Whether the author's liveness probe asked another route than the readiness probe. The component cannot
// compare the two, and judges by the readiness route. Throws Obstacle.
bool component_lost_liveness_route(const Workload& workload);

}  // namespace stillalive::manifest

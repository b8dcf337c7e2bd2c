#pragma once

#include "manifest/workload.hpp"

namespace stillalive::manifest {

// The sidecar's `resources`, chosen to keep the pod's QoS class; null if it must have none.
Value sidecar_resources(const Workload& workload);

}  // namespace stillalive::manifest

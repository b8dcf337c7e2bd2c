#pragma once

#include <string_view>
#include <vector>

namespace stillalive::manifest {

constexpr std::string_view gke_note =
    "on GKE, an Ingress infers its health check only from a readiness probe on the serving port, and would "
    "now ask /; name the app's own path in a BackendConfig";

// Whether these manifests may stand behind GKE's Ingress with no health check of their own. It only decides
// on a note, so it searches their text and parses nothing.
bool may_infer_health_check(const std::vector<std::string_view>& texts);

}  // namespace stillalive::manifest

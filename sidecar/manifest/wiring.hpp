#pragma once

// An app's probes, pointed at its sidecar and back.

#include "manifest/probe.hpp"

namespace stillalive::manifest {

// `own` are the app's probes as they were before any of this. One that already asks the sidecar stays as it
// is.
void wire_probes(Value& app, const Probes& own, int64_t port, const Value& pod_spec);

// `originals` holds the livenessProbe and readinessProbe to put back. One that no longer asks the sidecar is
// the user's own, and stays; so does the timing of readiness, which wire_probes never changes.
void restore_probes(Value& app, const Value& originals, int64_t port);

}  // namespace stillalive::manifest

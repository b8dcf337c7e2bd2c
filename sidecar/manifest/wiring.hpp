#pragma once

// An app's probes, pointed at its sidecar and back.

#include "base/time.hpp"
#include "manifest/probe.hpp"

namespace stillalive::manifest {

constexpr int64_t livez_period = 5, livez_timeout = 3;
// The app outlives three quick restarts of its sidecar, which keep it down for about 50 s. With a longer
// window, a plain hang would not be killed within 95 s.
constexpr int64_t shortest_window = 55;

// --shed sets each of these to 1 in the readiness probe. The sidecar then keeps the author's thresholds.
constexpr std::array<std::string_view, 3> quickened_keys{"periodSeconds", "failureThreshold",
                                                         "successThreshold"};

bool asks(const Value& probe, int64_t port);

// Makes `key` what it is in `originals`, which may lack it.
void restore_key(Value& map, const Value& originals, std::string_view key);

// Each changes only the handler, and the fields that it is given. A delay of 0 leaves the probe's own.
void point_at_readyz(Value& app, int64_t port);
Value& point_at_livez(Value& app, int64_t port, int64_t delay, int64_t failures);

// `own` are the author's probes, and `judged` those that the sidecar stands in for. A liveness probe that
// already asks the sidecar stays as it is. The timeout that readiness gets is noted in `entry`.
void wire_probes(Value& app, const Probes& own, const Probes& judged, Duration budget, int64_t port,
                 Value& entry);

// `entry` holds the livenessProbe and readinessProbe to put back. One that no longer asks the sidecar is the
// user's own, and stays; so does any timing of readiness that wire_probes did not write.
void restore_probes(Value& app, const Value& entry, int64_t port);

}  // namespace stillalive::manifest

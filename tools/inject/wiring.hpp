#pragma once

// An app's probes, pointed at its sidecar and back.

#include "base/time.hpp"
#include "inject/record.hpp"
#include "manifest/probe.hpp"

namespace stillalive::manifest {

// Added to /livez or /readyz, it lets the sidecar redirect the kubelet to the author's route.
constexpr std::string_view redirect_suffix = "/redirect";

// --shed sets each of these to 1 in the readiness probe, and the sidecar applies the author's values itself.
constexpr std::array<std::string_view, 3> quickened_keys{"periodSeconds", "failureThreshold",
                                                         "successThreshold"};

// Whether a probe or a hook is an httpGet of this port.
bool asks(const Value& probe, int64_t port);

// Makes `key` what it is in `originals`, which may lack it.
void restore_key(Value& map, const Value& originals, std::string_view key);
// The same, but only if `key` holds an empty map or list, as it does once inject's additions are removed.
void restore_if_empty(Value& map, const Value& originals, std::string_view key);

inline LivenessTiming timing_of(const Probe& probe) { return {probe.period, probe.timeout, probe.failures}; }
// The liveness.injected_window of a probe that asks the sidecar.
Duration window_of(const Probe& wired);

// The author's probes, and the liveness probe that --add-liveness adds.
Probes judged_probes(const Probes& own, const Entry& entry);

// `own` are the author's probes, and `budget` is in seconds. A liveness probe that already asks the sidecar
// stays as it is.
void wire_probes(Value& app, const Probes& own, int64_t budget, Entry& entry);

// A probe that no longer asks the sidecar is the user's own, and stays. So do changes to the headers, and any
// timing of readiness that wire_probes did not write.
void restore_probes(Value& app, const Entry& entry);

}  // namespace stillalive::manifest

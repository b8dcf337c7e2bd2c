#pragma once

#include "manifest/workload.hpp"

namespace stillalive::manifest {

// What inject needs to undo its work, kept as JSON in an annotation of the pod. Every later release must be
// able to read it. Add keys freely, and raise `format` only if an older release would do harm with them.
//
//   format: 1
//   containers:
//     APP:
//       sidecar: NAME
//       port: N
//       rule: veto              missing if release 0.1.0 injected it
//       livenessProbe: …        the author's
//       readinessProbe: …
//       addLiveness: true       if --add-liveness was given
//       set: [KEY, …]           what --set has named; the values are in the sidecar
//       shed: true              if the readiness probe is quickened
//       peers: SERVICE          the Service that --peers added
//       faulthandler: true      if --stacks added PYTHONFAULTHANDLER
//       empty: {env: …, lifecycle: …}   what the author wrote empty, and --stacks filled
//       readyzTimeout: N        the timeoutSeconds that inject gave the readiness probe
//   empty: {metadata: …, annotations: …, initContainers: …}   what the author wrote empty, and inject filled
//   imagePullSecrets: [{name: …}]                             those that inject added
//   shareProcessNamespace: {was: …}                           if inject turned it on
constexpr std::string_view receipt_annotation = "stillalive/injected";
constexpr std::string_view readyz_timeout_key = "readyzTimeout";
// Marks an entry for a sidecar that the kustomize component added, not inject.
constexpr std::string_view component_key = "component";

// A new receipt if the pod has none. Throws InputError if it is damaged, or from a later format.
Value read_receipt(const yaml::Source& source, const Workload& workload);

// Stores the receipt. If it names no container, removes it instead, and undoes the changes to the pod as a
// whole.
void write_receipt(Workload& workload, const Value& receipt);

// Returns how many the pod has now, or 0 if it had this one already.
size_t add_pull_secret(Workload& workload, Value& receipt, const std::string& name);

void share_process_namespace(Workload& workload, Value& receipt);

}  // namespace stillalive::manifest

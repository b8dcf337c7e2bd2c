#pragma once

// Why a pod gets no sidecar.

#include "inject/record.hpp"
#include "manifest/probe.hpp"

namespace stillalive::manifest {

// A label of a namespace or pod: "true", "observe" or "false". An annotation of the pod may say "false" too.
constexpr std::string_view inject_label = "stillalive/inject";

// A namespace's label applies only to pods of these controllers, written GROUP/KIND. An operator may fail a
// liveness probe on purpose, and a second `kubectl apply` of an injected bare pod would fail.
constexpr std::array<std::string_view, 5> controller_kinds{
    "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"};

// Each throws Obstacle. `app` has the author's probes.
void check_pod(const Workload& workload, const Record& record);
void check_app(const Workload& workload, const Record& record, const Value& app);
void check_port(const Workload& workload, int64_t port);

// Why the admission policy gave this Pod no sidecar, and what to do. `namespace_object` is null if it could
// not be read.
std::string skip_reason(const Value& pod, const Value& namespace_object);

}  // namespace stillalive::manifest

#pragma once

#include "manifest/workload.hpp"

namespace stillalive::manifest {

// In millicores. Judging an app with 10,000 connections takes about 12 on average, and each dump of its
// sockets 17 ms of CPU. The lowest limit stretches a dump to 0.4 s, and the highest never throttles one.
constexpr int cpu_request = 10, lowest_cpu_limit = 50, highest_cpu_limit = 200;
constexpr std::string_view memory_request = "16Mi", memory_limit = "64Mi";

// The sidecar's `resources`, chosen to keep the pod's QoS class; null if it must have none. `ranges` are
// items of LimitRanges, whose defaults count. `left_out` is a container that does not count.
Value sidecar_resources(const Workload& workload, const std::vector<const Value*>& ranges,
                        const Value* left_out = nullptr);

// Adjusts `resources` to the bounds of each of `ranges`, since a LimitRange refuses a pod outside them.
void fit_resources(Value& resources, const std::vector<const Value*>& ranges);

}  // namespace stillalive::manifest

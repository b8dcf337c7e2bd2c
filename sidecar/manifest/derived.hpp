#pragma once

// The sidecar's settings that follow from the author's probes.

#include "manifest/container.hpp"
#include "manifest/probe.hpp"

namespace stillalive::manifest {

// A tcpSocket probe passed while the app accepted nothing, so its author may never have seen how long that
// lasts.
constexpr int64_t tcp_hung_after = 180;
constexpr std::string_view injected_give_up_after = "10m", quick_max_age = "500ms";
// The canary is most of an idle sidecar's CPU, and at its default interval that can pass one millicore.
constexpr std::string_view injected_lag_interval = "1s";

// The probes as --add-liveness has them: readiness stands in for a liveness probe that is missing, or that
// only connects. Nothing if that changes nothing.
std::optional<Probes> with_added_liveness(const Probes& own);

// The liveness probe, unless it asks just what app.url asks.
const Probe* separate_liveness(const Probes& probes);

// What to ask. `liveness` may be null. Throws Obstacle if the sidecar could not ask what the kubelet did.
std::vector<Flag> route_flags(const Value& app, const Probe& asked, const Probe* liveness, bool host_network);

// When to ask, and how long to wait. The same keys in the same order for any probes.
std::vector<Flag> timing_flags(const Probes& probes);

// What --shed adds. Without a readiness probe, the same flags with no values.
constexpr std::string_view default_max_wait = "2s";
std::vector<Flag> threshold_flags(const Probe* readiness);

int64_t default_seconds(std::string_view key);

// No flag if the setting's default is as long.
Flag at_least(std::string_view key, int64_t seconds);

// The seconds that the probes gave the app to boot.
int64_t boot_allowance(const Probes& probes);

}  // namespace stillalive::manifest

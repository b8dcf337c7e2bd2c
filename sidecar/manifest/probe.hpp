#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "manifest/value.hpp"

namespace stillalive::manifest {

enum class Handler { http, grpc, tcp, exec };

// The key of each Handler.
constexpr std::array<std::string_view, 4> handler_keys{"httpGet", "grpc", "tcpSocket", "exec"};

// A probe with the kubelet's defaults filled in. Times are in seconds.
struct Probe {
  Value written;
  Handler handler = Handler::exec;
  std::optional<int64_t> port;  // nothing for exec, or for a name that the container does not have
  bool https = false;
  std::string host;
  std::string path;  // or "/" and a gRPC service
  int64_t delay = 0, period = 10, timeout = 1, failures = 3, successes = 1;

  const Value& action() const { return written[handler_keys.at(static_cast<size_t>(handler))]; }
  int64_t window() const { return period * failures; }
  // How long a route that never answers has failed for when the kubelet acts.
  int64_t tolerance() const { return std::max(period, timeout) * (failures - 1) + timeout; }
  bool has_unknown_port() const { return handler != Handler::exec && !port; }
  bool same_route(const Probe& other) const;
};

struct Probes {
  std::optional<Probe> startup, readiness, liveness;

  bool has_readiness_route() const { return readiness && readiness->handler != Handler::exec; }
  // The one that app.url comes from.
  const Probe& asked() const { return has_readiness_route() ? *readiness : *liveness; }
};

// Throws Obstacle if one is malformed.
Probes read_probes(const Value& container);

// Throws Obstacle if a probe has a field of a later Kubernetes, or a slip. The sidecar would not ask as it
// says, and it could make the kubelet's probe of the sidecar fail.
void require_known_fields(const Probe& probe);

// The numbers of a container's TCP ports.
std::vector<int64_t> tcp_ports(const Value& container);

}  // namespace stillalive::manifest

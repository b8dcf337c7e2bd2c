#pragma once

// A container's probes, as the kubelet reads them. Times are in seconds.

#include <algorithm>
#include <array>
#include <optional>

#include "base/time.hpp"
#include "base/url.hpp"
#include "yaml/value.hpp"

namespace stillalive {

enum class Handler { http, grpc, tcp, exec };

// The key of each Handler.
constexpr std::array<std::string_view, 4> handler_keys{"httpGet", "grpc", "tcpSocket", "exec"};

// The timing of a probe of plain /livez, which answers at once.
constexpr int64_t livez_period = 5, livez_timeout = 3;
// Added to the author's timeout in a probe that may be redirected, as time for the sidecar's own answer.
constexpr int64_t redirect_allowance = 2;
// The shortest injected window. Three quick restarts keep the sidecar down for about 50 s, and the app must
// not be restarted for that.
constexpr int64_t shortest_window = 55;

// A probe that may be redirected first sends the author's query and headers to the sidecar, which accepts at
// most 8 KiB and no body.
constexpr size_t largest_redirected = 4096;
constexpr std::array<std::string_view, 3> refused_headers{"content-length", "transfer-encoding", "upgrade"};

// One probe, with the kubelet's defaults filled in.
struct Probe {
  yaml::Value written;
  Handler handler = Handler::exec;
  std::optional<int64_t> port;  // nothing for exec, or for a name that the container does not have
  bool https = false;
  std::string host;
  std::string path;  // as it is sent, with its query; or "/" and a gRPC service
  Headers headers;
  int64_t delay = 0, period = 10, timeout = 1, failures = 3, successes = 1;

  const yaml::Value& action() const { return written[handler_keys.at(static_cast<size_t>(handler))]; }
  // The time from the first request that gets no answer until the kubelet acts.
  int64_t window() const { return std::max(period, timeout) * (failures - 1) + timeout; }
  bool has_unknown_port() const { return handler != Handler::exec && !port; }
  bool same_route(const Probe& other) const;
  std::string_view query() const;  // as written, from its question mark on
  bool can_be_redirected() const;
};

// The timing of the injected liveness probe, which asks the sidecar.
struct LivenessTiming {
  int64_t period = 0, timeout = 0, failures = 0;

  // The sidecar may fail a probe at once, so only the periods between failures count.
  int64_t window() const { return period * (failures - 1); }
  bool operator==(const LivenessTiming&) const = default;
};

struct Probes {
  std::optional<Probe> startup, readiness, liveness;
  int64_t replaced_window = 0;  // of a liveness probe that with_added_liveness has replaced

  bool has_readiness_route() const { return readiness && readiness->handler != Handler::exec; }
  // The probe that app.url comes from.
  const Probe& asked() const { return has_readiness_route() ? *readiness : *liveness; }
  // Whether there is a liveness probe whose route or headers differ from those of asked().
  bool has_liveness_route() const;
  // For --add-liveness: a copy of the readiness probe replaces a liveness probe that is missing or is a
  // tcpSocket. Otherwise nothing, as also when there is no readiness route or both probes are tcpSocket.
  std::optional<Probes> with_added_liveness() const;

  // Both need a liveness probe.
  int64_t window() const { return std::max(liveness->window(), replaced_window); }
  LivenessTiming injected_timing(bool redirected) const;
};

// Both throw yaml::Obstacle for a malformed probe.
std::optional<Probe> read_probe(const yaml::Value& container, std::string_view key);
Probes read_probes(const yaml::Value& container);

// As JSON, without the query, the values of the headers or a command.
std::string show_probe(const Probe& probe);

// `count` seconds, but at most the longest duration that a setting may have.
constexpr Duration capped_seconds(int64_t count) { return std::min(count, longest_duration / 1s) * 1s; }

// Nothing unless it is a number from 1 to 65535.
std::optional<int64_t> port_number(const yaml::Value& value);

// The numbers of a container's TCP ports.
std::vector<int64_t> tcp_ports(const yaml::Value& container);

}  // namespace stillalive

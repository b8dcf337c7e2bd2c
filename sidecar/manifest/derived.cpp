#include "manifest/derived.hpp"

#include <set>

#include "base/format.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

constexpr int64_t longest_seconds = longest_duration / 1s;

std::string duration_of(int64_t seconds) {
  return write_duration(std::chrono::seconds(std::min(seconds, longest_seconds)));
}

Flag flag_if(bool wanted, std::string_view key, const std::string& value) {
  return {key, std::vector(wanted ? 1 : 0, value)};
}

std::vector<std::string> headers_of(const Probe& probe) {
  std::vector<std::string> headers;
  for (const Value& header : probe.action()["httpHeaders"].items())
    headers.push_back(escape(header["name"].text + ": " + header["value"].text));
  return headers;
}

std::string url_of(const Probe& probe, bool host_network) {
  const uint32_t line = probe.written.line;
  if (!probe.port) {
    throw Obstacle{line, fmt::format("{} names a port that the container does not have", probe.written.key)};
  }
  const bool loopback = probe.host == "localhost" || probe.host == "::1" || probe.host.starts_with("127.");
  if (!probe.host.empty() && !(host_network && loopback)) {
    throw Obstacle{line, fmt::format("{} asks a host outside the pod, whose sockets the sidecar cannot see",
                                     probe.written.key)};
  }
  if (probe.handler == Handler::grpc && probe.path.find_first_of(" #?%") != std::string::npos) {
    throw Obstacle{line, "the name of the gRPC service does not fit in a URL"};
  }
  const auto* scheme = probe.handler == Handler::grpc  ? "grpc"
                       : probe.handler == Handler::tcp ? "tcp"
                       : probe.https                   ? "https"
                                                       : "http";
  const std::string host = probe.host.empty()    ? "$(POD_IP)"
                           : probe.host == "::1" ? "[::1]"
                                                 : escape(probe.host);
  return fmt::format("{}://{}:{}{}", scheme, host, *probe.port, escape(probe.path));
}

}  // namespace

std::optional<Probes> with_added_liveness(const Probes& own) {
  if (!own.has_readiness_route()) return std::nullopt;
  if (own.liveness && (own.liveness->handler != Handler::tcp || own.readiness->handler == Handler::tcp))
    return std::nullopt;
  Probes added = own;
  added.liveness = own.readiness;
  if (own.liveness) added.liveness->delay = std::max(own.liveness->delay, own.readiness->delay);
  return added;
}

const Probe* separate_liveness(const Probes& probes) {
  if (!probes.liveness) return nullptr;
  const Probe &liveness = *probes.liveness, &asked = probes.asked();
  const bool same =
      liveness.same_route(asked) && std::ranges::is_permutation(headers_of(liveness), headers_of(asked));
  return same ? nullptr : &liveness;
}

std::vector<Flag> route_flags(const Value& app, const Probe& asked, const Probe* liveness,
                              bool host_network) {
  std::set<int64_t> ports;
  std::string others;
  for (const int64_t port : tcp_ports(app)) {
    if (port != asked.port && ports.insert(port).second)
      others += fmt::format("{}{}", others.empty() ? "" : ",", port);
  }
  return {{"app.url", {url_of(asked, host_network)}},
          {"app.headers", headers_of(asked)},
          flag_if(!others.empty(), "app.ports", others),
          flag_if(liveness != nullptr, "liveness.url", liveness ? url_of(*liveness, host_network) : ""),
          {"liveness.headers", liveness ? headers_of(*liveness) : std::vector<std::string>{}}};
}

std::vector<Flag> timing_flags(const Probes& probes) {
  const Probe& asked = probes.asked();
  const Probe& liveness = probes.liveness ? *probes.liveness : asked;
  const bool has_budget = probes.has_readiness_route();
  // The settings demand budget < hung_after <= stuck_after.
  const int64_t budget = has_budget ? std::min(asked.timeout, longest_seconds - 1) : 0;
  const bool only_connects = probes.liveness && liveness.handler == Handler::tcp;
  const int64_t hung_after = std::max({budget + 1, liveness.timeout, only_connects ? tcp_hung_after : 0});
  return {{"app.interval", {duration_of(asked.period)}},
          {"liveness.give_up_after", {std::string(injected_give_up_after)}},
          {"liveness.interval", {duration_of(liveness.period)}},
          {"liveness.timeout", {duration_of(liveness.timeout)}},
          at_least("liveness.hung_after", hung_after),
          at_least("liveness.stuck_after", hung_after),
          at_least("liveness.start_within", boot_allowance(probes)),
          flag_if(has_budget, "readiness.budget", duration_of(budget)),
          // Or one answer could count as two probes.
          flag_if(has_budget && asked.period == 1, "readiness.max_age", std::string(quick_max_age)),
          // Each bare connection may be a line in the log of an app that speaks no HTTP.
          {"lag.interval", {asked.handler == Handler::tcp ? "off" : std::string(injected_lag_interval)}}};
}

std::vector<Flag> threshold_flags(const Probe* readiness) {
  const int64_t failures = readiness ? readiness->failures : 1,
                successes = readiness ? readiness->successes : 1;
  return {flag_if(failures > 1, "readiness.failure_threshold", std::to_string(failures)),
          flag_if(successes > 1, "readiness.success_threshold", std::to_string(successes))};
}

int64_t default_seconds(std::string_view key) { return parse_duration(find_setting(key)->default_text) / 1s; }

Flag at_least(std::string_view key, int64_t seconds) {
  return flag_if(seconds > default_seconds(key), key, duration_of(seconds));
}

int64_t boot_allowance(const Probes& probes) {
  const auto allowance = [](const std::optional<Probe>& probe) {
    return probe ? probe->delay + probe->period * probe->failures : 0;
  };
  return allowance(probes.startup) + allowance(probes.liveness ? probes.liveness : probes.readiness);
}

}  // namespace stillalive::manifest

#include "settings/derived.hpp"

#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/probe.hpp"

namespace stillalive {
namespace {

using yaml::Value;

// The least hung_after for a tcpSocket liveness probe. The kubelet passes such a probe even while the app
// accepts no connection, so the app may have long pauses that its author has never noticed.
constexpr Duration tcp_hung_after = 3min;

Value parse_probe(std::string_view json) try {
  return Value::parse(json, {.depth = 8, .nodes = largest_probe, .expansion = 0});
} catch (const InputError&) {
  return {};
}

// Reads [NAME:]PORT[/PROTOCOL].
Value parse_container_port(std::string_view text) {
  Value port;
  if (text.find(':') != text.npos) port.set("name", Value::string(take_until(text, ':')));
  port.set("containerPort", Value::number(parse_port(take_until(text, '/'))));
  if (!text.empty()) port.set("protocol", Value::string(text));
  if (!is_made_of(port["name"].text, "-_.") || !is_made_of(text, ""))
    throw InputError("not a container's port; write one such as 9090, http:3000 or dns:53/UDP");
  return port;
}

Value container_of(const ProbeSettings& given) {
  Value container;
  container.set("startupProbe", parse_probe(given.startup));
  container.set("readinessProbe", parse_probe(given.readiness));
  container.set("livenessProbe", parse_probe(given.liveness));
  for (const auto& port : given.ports)
    container.open("ports", yaml::Kind::sequence).children.push_back(parse_container_port(port));
  return container;
}

// The seconds that a probe gives the app to boot.
int64_t boot_allowance(const Probe& probe) {
  return std::min(probe.delay + probe.period * probe.failures, longest_duration / 1s);
}

class Deriver {
 public:
  Deriver(const GivenSettings& given, const Settings& read, const Probes& probes)
      : given_(given), read_(read), probes_(probes), asked_(probes.asked()) {}

  Derived run(const std::vector<int64_t>& ports) && {
    derive_routes(ports);
    derive_schedule();
    derive_startup();
    derive_limits();
    if (read_.probes.shed && probes_.has_readiness_route()) {
      set("readiness.max_wait", 2s);
      set("readiness.failure_threshold", {std::to_string(asked_.failures)});
      set("readiness.success_threshold", {std::to_string(asked_.successes)});
    }
    if (read_.limits.max_lag && asked_.handler == Handler::tcp && !is_given("lag.interval")) {
      result_.warnings.emplace_back(
          "readiness.max_lag: the probe is a tcpSocket, so each lag sample is an empty connection that the "
          "app may log; lag.interval sets how often");
    }
    return std::move(result_);
  }

 private:
  bool is_given(std::string_view key) const { return given_.contains(key); }

  void set(std::string_view key, std::vector<std::string> values) {
    if (!is_given(key)) result_.settings[std::string(key)] = {"the probes", std::move(values)};
  }
  void set(std::string_view key, Duration duration) { set(key, std::vector{write_duration(duration)}); }

  void set_route(std::string_view url_key, std::string_view headers_key, const Probe& probe) {
    std::vector<std::string> headers;
    headers.reserve(probe.headers.size());
    for (const auto& [name, value] : probe.headers) headers.push_back(fmt::format("{}: {}", name, value));
    set(headers_key, headers);
    if (is_given(url_key)) return;
    if (!probe.port) {
      throw InputError(fmt::format("{} names a port that is not in probes.ports; write it there as NAME:PORT",
                                   probe.written.key));
    }
    const auto* scheme = probe.handler == Handler::grpc  ? "grpc"
                         : probe.handler == Handler::tcp ? "tcp"
                         : probe.https                   ? "https"
                                                         : "http";
    const HostPort server{probe.host.empty() ? read_.probes.host : probe.host,
                          static_cast<uint16_t>(*probe.port)};
    set(url_key, {fmt::format("{}://{}{}", scheme, server.text(), probe.path)});
  }

  void derive_routes(const std::vector<int64_t>& ports) {
    set_route("app.url", "app.headers", asked_);
    const bool is_unset = is_given("liveness.url") && !read_.liveness_url;
    if (probes_.has_liveness_route() && !is_unset)
      set_route("liveness.url", "liveness.headers", *probes_.liveness);

    std::set<int64_t> seen{asked_.port.value_or(0)};
    std::vector<std::string> others, kinds;
    for (const int64_t port : ports) {
      if (seen.insert(port).second) others.push_back(std::to_string(port));
    }
    set("app.ports", others);
    if (probes_.liveness) kinds.emplace_back("liveness");
    if (probes_.has_readiness_route()) kinds.emplace_back("readiness");
    set("app.probes", kinds);
  }

  const Probe& judged() const { return probes_.liveness ? *probes_.liveness : asked_; }

  void derive_schedule() {
    set("app.interval", capped_seconds(asked_.period));
    set("liveness.interval", capped_seconds(judged().period));
    set("liveness.timeout", capped_seconds(judged().timeout));
    // With the default max_age of 1s, one answer of the app could be reused for two probes.
    if (probes_.has_readiness_route() && asked_.period == 1) set("readiness.max_age", 500ms);
    if (!probes_.liveness) return;
    set("liveness.window", capped_seconds(probes_.window()));
    set("liveness.injected_window",
        capped_seconds(probes_.injected_timing(probes_.liveness->can_be_redirected()).window()));
  }

  void derive_startup() {
    int64_t least_delay = 0;
    if (const auto& startup = probes_.startup; startup && startup->port && startup->host.empty()) {
      set_route("app.startup_url", "app.startup_headers", *startup);
      set("app.startup_delay", capped_seconds(startup->delay));
      set("app.startup_interval", capped_seconds(startup->period));
      set("app.startup_timeout", capped_seconds(startup->timeout));
    } else if (startup && read_.observe_only) {
      // The sidecar cannot make this probe itself, so it waits for as long as the probe may take to pass.
      least_delay = boot_allowance(*startup);
    }
    set("liveness.initial_delay", capped_seconds(std::max(least_delay, judged().delay)));
    set("readiness.initial_delay", capped_seconds(std::max(least_delay, asked_.delay)));
    const int64_t boot = (probes_.startup ? boot_allowance(*probes_.startup) : 0) + boot_allowance(judged());
    set("liveness.start_within", std::max(read_.limits.start_within, capped_seconds(boot)));
  }

  // Sets `key` to `suitable`, with a warning if the setting `other` made that differ from `wanted`.
  Duration adjust(std::string_view key, Duration wanted, Duration suitable, std::string_view other) {
    if (suitable != wanted) {
      result_.warnings.push_back(fmt::format("{}: the probes call for {}, which does not suit {}; {} is used",
                                             key, write_duration(wanted), other, write_duration(suitable)));
    }
    set(key, suitable);
    return suitable;
  }

  // check_together() requires budget < hung_after <= stuck_after. Values that follow from the probes are
  // adjusted to keep that order. A default that only conflicts with a given setting is not: that is reported
  // as an error.
  void derive_limits() {
    const Limits& limits = read_.limits;
    const Duration budget =
        probes_.has_readiness_route() ? std::min(capped_seconds(asked_.timeout), longest_duration - 1s) : 0s;
    const bool only_connects = probes_.liveness && judged().handler == Handler::tcp;
    const Duration needed = std::max<Duration>(
        {budget + 1s, capped_seconds(judged().timeout), only_connects ? tcp_hung_after : 0s});

    Duration hung_after = limits.hung_after;
    if (!is_given("liveness.hung_after") && needed > hung_after) {
      const Duration longest = is_given("liveness.stuck_after") ? limits.stuck_after : needed;
      hung_after = adjust("liveness.hung_after", needed, std::min(needed, longest), "liveness.stuck_after");
    }
    if (!is_given("liveness.stuck_after") && needed > limits.stuck_after)
      adjust("liveness.stuck_after", needed, std::max(needed, hung_after), "liveness.hung_after");
    if (!is_given("readiness.budget") && budget > 0s) {
      adjust("readiness.budget", budget, budget < hung_after ? budget : hung_after - 200ms,
             "liveness.hung_after");
    }
    set("liveness.give_up_after", 10min);
  }

  const GivenSettings& given_;
  const Settings& read_;
  const Probes& probes_;
  const Probe& asked_;
  Derived result_;
};

}  // namespace

Derived derive_settings(const GivenSettings& given, const Settings& read) {
  if (read.probes.liveness.empty() && read.probes.readiness.empty()) return {};
  const Value container = container_of(read.probes);
  Probes probes = read_probes(container);
  if (probes.liveness && probes.liveness->handler == Handler::exec)
    throw InputError(given.at("probes.liveness").place + ": the sidecar cannot run an exec probe; remove it");
  if (!probes.liveness && !probes.has_readiness_route()) return {};
  if (read.probes.add_liveness) probes = probes.with_added_liveness().value_or(probes);
  return Deriver(given, read, probes).run(tcp_ports(container));
}

std::string read_probe_setting(std::string& field, std::string_view json) try {
  Value container;
  if (container.set("a probe", parse_probe(json)).kind != yaml::Kind::map)
    throw InputError(R"(not a probe; write one such as {"httpGet": {"path": "/health", "port": 3000}})");
  field = json;
  const auto probe = read_probe(container, "a probe");
  return probe ? show_probe(*probe) : "";
} catch (const yaml::Obstacle& obstacle) {
  throw InputError(obstacle.reason);
}

std::string read_container_port(std::vector<std::string>& field, std::string_view text) {
  parse_container_port(text);
  return field.emplace_back(text);
}

}  // namespace stillalive

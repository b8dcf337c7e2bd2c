#include "manifest/probe.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "edit/writer.hpp"

namespace stillalive::manifest {
namespace {

const Value* unknown_key(const Value& map, std::initializer_list<std::string_view> known) {
  const auto found = std::ranges::find_if(
      map.children, [&](const Value& field) { return field && std::ranges::count(known, field.key) == 0; });
  return found == map.children.end() ? nullptr : &*found;
}

const Value* unknown_field(const Probe& probe) {
  const Value& action = probe.action();
  if (const Value* field = unknown_key(
          probe.written, {action.key, "initialDelaySeconds", "periodSeconds", "timeoutSeconds",
                          "successThreshold", "failureThreshold", "terminationGracePeriodSeconds"}))
    return field;
  if (probe.handler == Handler::grpc) return unknown_key(action, {"port", "service"});
  if (probe.handler == Handler::tcp) return unknown_key(action, {"port", "host"});
  for (const Value& header : action["httpHeaders"].items()) {
    if (const Value* field = unknown_key(header, {"name", "value"})) return field;
  }
  return unknown_key(action, {"port", "host", "path", "scheme", "httpHeaders"});
}

// A probe that the sidecar cannot ask is passed with only its timing, since a command may hold a secret.
std::vector<std::string> as_json(const std::optional<Probe>& probe, const Value& pod_spec) {
  if (!probe) return {};
  Value passed = probe->written;
  if (obstacle_to_asking(*probe, pod_spec)) {
    passed.erase(probe->action().key);
    passed.set("exec", Value::empty(Kind::map));
  }
  // Sorted, because editing a probe that has a << merge can change the order of its keys.
  std::ranges::sort(passed.children, {},
                    [](const Value& field) { return std::pair(field.kind != Kind::map, field.key); });
  return {write_flow(passed, {.json = true})};
}

}  // namespace

std::optional<Obstacle> obstacle_to_asking(const Probe& probe, const Value& pod_spec) {
  const auto obstacle = [&](const Value& at, std::string_view reason) {
    return Obstacle{at.line, fmt::format("its {} {}", probe.written.key, reason)};
  };
  if (probe.handler == Handler::exec) {
    return obstacle(probe.written,
                    "is an exec probe, which the sidecar cannot run; write it as httpGet, grpc or tcpSocket");
  }
  if (const Value* field = unknown_field(probe))
    return obstacle(*field, "has a field that inject does not know: " + printable(field->key));
  if (const Value& scheme = probe.action()["scheme"];
      !probe.https && !scheme.text.empty() && lower(scheme.text) != "http")
    return obstacle(scheme, "has a scheme that inject does not know: " + printable(scheme.text));
  if (!probe.port) return obstacle(probe.written, "names a port that the container does not have");
  const bool loopback = probe.host == "localhost" || probe.host == "::1" || probe.host.starts_with("127.");
  if (!probe.host.empty() && !(loopback && pod_spec["hostNetwork"].is_true()))
    return obstacle(probe.written, "asks a host outside the pod, whose sockets the sidecar cannot see");
  if (probe.handler == Handler::grpc && probe.path.find_first_of(" #?%") != std::string::npos)
    return obstacle(probe.written, "names a gRPC service that does not fit in a URL");
  return std::nullopt;
}

std::vector<std::pair<std::string_view, std::vector<std::string>>> probe_settings(const Value& app,
                                                                                  const Value& pod_spec) {
  std::string ports;
  for (const Value& port : app["ports"].items()) {
    const std::string &name = port["name"].text, &protocol = port["protocol"].text;
    const auto number = port_number(port["containerPort"]);
    if (!number) continue;
    ports += fmt::format("{}{}{}", ports.empty() ? "" : ",", name.empty() ? "" : name + ':', *number);
    if (!protocol.empty() && protocol != "TCP") ports += '/' + protocol;
  }
  const Probes probes = read_probes(app);
  return {
      {"probes.ports", std::vector(ports.empty() ? 0 : 1, ports)},
      {"probes.startup", as_json(probes.startup, pod_spec)},
      {"probes.readiness", as_json(probes.has_readiness_route() ? probes.readiness : std::nullopt, pod_spec)},
      {"probes.liveness", as_json(probes.liveness, pod_spec)}};
}

const Value* probe_on(const Value& container, int64_t port) {
  for (const auto* key : {"startupProbe", "readinessProbe", "livenessProbe"}) {
    for (const auto handler : handler_keys) {
      if (container[key][handler]["port"].text == std::to_string(port)) return &container[key];
    }
  }
  return nullptr;
}

}  // namespace stillalive::manifest

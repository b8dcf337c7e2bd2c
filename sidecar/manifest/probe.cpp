#include "manifest/probe.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive::manifest {
namespace {

// Scripts write 8080.0, which Kubernetes accepts. A leading zero would make it octal, so that is no number
// here.
std::optional<int64_t> whole_number(const Value& value, int64_t most) {
  std::string_view fraction = value.text;
  const auto whole = take_until(fraction, '.');
  const auto number = parse_number<uint32_t>(whole);
  const bool octal = whole.size() > 1 && whole.front() == '0';
  if (!number || *number > most || octal || fraction.find_first_not_of('0') != fraction.npos)
    return std::nullopt;
  return *number;
}

// Kubernetes takes 0 to mean the default.
void read_number(const Value& value, int64_t& field) {
  if (!value) return;
  const auto number = whole_number(value, INT32_MAX);
  if (!number) throw Obstacle{value.line, fmt::format("{} is not a whole number", value.key)};
  if (*number > 0) field = *number;
}

std::optional<int64_t> resolve_port(const Value& container, const Value& action) {
  const Value* port = &action["port"];
  if (port->kind == Kind::scalar && port->text.find_first_not_of("0123456789.") != std::string::npos) {
    const auto& ports = container["ports"].items();
    const auto named =
        std::ranges::find_if(ports, [&](const Value& each) { return each["name"].text == port->text; });
    if (named == ports.end()) return std::nullopt;
    port = &(*named)["containerPort"];
  }
  const auto number = whole_number(*port, UINT16_MAX);
  if (!number || *number == 0)
    throw Obstacle{*port ? port->line : action.line, "the port is not a number from 1 to 65535"};
  return number;
}

std::optional<Probe> read_probe(const Value& container, std::string_view key) {
  const Value& written = container[key];
  if (!written) return std::nullopt;
  const auto present = [&](std::string_view handler) { return written[handler].kind == Kind::map; };
  if (std::ranges::count_if(handler_keys, present) != 1) {
    throw Obstacle{written.line,
                   fmt::format("{} needs exactly one of httpGet, grpc, tcpSocket and exec", key)};
  }
  Probe probe{written,
              static_cast<Handler>(std::ranges::find_if(handler_keys, present) - handler_keys.begin())};
  const Value& action = probe.action();
  if (probe.handler != Handler::exec) probe.port = resolve_port(container, action);
  probe.https = lower(action["scheme"].text) == "https";
  probe.host = action["host"].text;
  if (probe.handler == Handler::grpc) probe.path = "/" + action["service"].text;
  if (probe.handler == Handler::http)
    probe.path = (action["path"].text.starts_with('/') ? "" : "/") + action["path"].text;
  read_number(written["initialDelaySeconds"], probe.delay);
  read_number(written["periodSeconds"], probe.period);
  read_number(written["timeoutSeconds"], probe.timeout);
  read_number(written["failureThreshold"], probe.failures);
  read_number(written["successThreshold"], probe.successes);
  return probe;
}

void require_keys(const Probe& probe, const Value& map, std::initializer_list<std::string_view> known) {
  for (const Value& field : map.children) {
    if (!field || std::ranges::count(known, field.key) > 0) continue;
    throw Obstacle{field.line, fmt::format("its {} has a field that inject does not know: {}",
                                           probe.written.key, printable(field.key))};
  }
}

}  // namespace

bool Probe::same_route(const Probe& other) const {
  if (handler != other.handler) return false;
  if (!port || !other.port) return action() == other.action();
  return port == other.port && https == other.https && host == other.host && path == other.path;
}

Probes read_probes(const Value& container) {
  return {read_probe(container, "startupProbe"), read_probe(container, "readinessProbe"),
          read_probe(container, "livenessProbe")};
}

void require_known_fields(const Probe& probe) {
  const Value& action = probe.action();
  require_keys(probe, probe.written,
               {action.key, "initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold",
                "failureThreshold", "terminationGracePeriodSeconds"});
  if (probe.handler == Handler::grpc) return require_keys(probe, action, {"port", "service"});
  if (probe.handler == Handler::tcp) return require_keys(probe, action, {"port", "host"});
  require_keys(probe, action, {"port", "host", "path", "scheme", "httpHeaders"});
  for (const Value& header : action["httpHeaders"].items()) require_keys(probe, header, {"name", "value"});
  const Value& scheme = action["scheme"];
  if (!probe.https && !scheme.text.empty() && lower(scheme.text) != "http") {
    throw Obstacle{scheme.line, fmt::format("its {} has a scheme that inject does not know: {}",
                                            probe.written.key, printable(scheme.text))};
  }
}

std::vector<int64_t> tcp_ports(const Value& container) {
  std::vector<int64_t> ports;
  for (const Value& port : container["ports"].items()) {
    const auto number = whole_number(port["containerPort"], UINT16_MAX);
    if (number && (!port["protocol"] || port["protocol"].text == "TCP")) ports.push_back(*number);
  }
  return ports;
}

}  // namespace stillalive::manifest

#include "settings/probe.hpp"

#include "base/format.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

using yaml::Kind;
using yaml::Obstacle;
using yaml::Value;

constexpr auto timing_fields = std::to_array<std::pair<const char*, int64_t Probe::*>>({
    {"initialDelaySeconds", &Probe::delay},
    {"periodSeconds", &Probe::period},
    {"timeoutSeconds", &Probe::timeout},
    {"failureThreshold", &Probe::failures},
    {"successThreshold", &Probe::successes},
});

// Nothing if an escape is malformed.
std::optional<std::string> unescape_path(std::string_view path) {
  std::string plain;
  for (size_t at = 0; at < path.size(); ++at) {
    if (path[at] != '%') {
      plain += path[at];
      continue;
    }
    const auto code = parse_number<uint8_t>(path.substr(at + 1, 2), 16);
    if (!code || at + 2 >= path.size()) return std::nullopt;
    plain += static_cast<char>(*code);
    at += 2;
  }
  return plain;
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const char& letter : path) {
    escaped += is_made_of({&letter, 1}, "-_.~$&+,/:;=@")
                   ? std::string(1, letter)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return escaped;
}

// The request target that the kubelet sends for a probe's path. It parses the path with Go's url.Parse, and
// overwrites the scheme and the host. If parsing fails, it escapes the whole text as a path.
std::string requested_target(std::string_view written) {
  std::string_view fragment = written;
  std::string_view path = take_until(fragment, '#');
  const auto query = path.substr(std::min(path.find('?'), path.size()));
  path.remove_suffix(query.size());
  const size_t colon = path.substr(0, path.find('/')).find(':');
  const bool has_scheme = colon != path.npos && std::isalpha(static_cast<unsigned char>(path.front())) != 0 &&
                          is_made_of(path.substr(0, colon), "+-.");
  if (has_scheme) path.remove_prefix(colon + 1);
  if (path.starts_with("//") && (has_scheme || !path.starts_with("///")))
    path.remove_prefix(std::min(path.find('/', 2), path.size()));

  const auto plain = unescape_path(path);
  std::string target;
  if (!plain || !unescape_path(fragment) || has_control_character(written) ||
      (colon != path.npos && !has_scheme)) {
    target = escape_path(written);
  } else {
    target = is_made_of(path, "-_.~$&+,/:;=@!'()*[]%") ? std::string(path) : escape_path(*plain);
    target += query;
  }
  return target.starts_with('/') ? target : "/" + target;
}

// Accepts 8080.0, as Kubernetes does. Rejects a leading zero, which Kubernetes would read as octal.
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
  const auto number = port_number(*port);
  if (!number) throw Obstacle{*port ? port->line : action.line, "the port is not a number from 1 to 65535"};
  return number;
}

}  // namespace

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
  if (probe.handler == Handler::http) probe.path = requested_target(action["path"].text);
  for (const Value& header : action["httpHeaders"].items())
    probe.headers.push_back({header["name"].text, header["value"].text});
  for (const auto& [name, field] : timing_fields) read_number(written[name], probe.*field);
  return probe;
}

bool Probe::same_route(const Probe& other) const {
  if (handler != other.handler) return false;
  if (!port || !other.port) return action() == other.action();
  return port == other.port && https == other.https && host == other.host && path == other.path;
}

std::string_view Probe::query() const {
  std::string_view text = action()["path"].text;
  text = take_until(text, '#');
  return text.substr(std::min(text.find('?'), text.size()));
}

bool Probe::can_be_redirected() const {
  const auto is_ascii = [](std::string_view text, char least) {
    return std::ranges::all_of(text, [=](char letter) { return letter >= least && letter <= '~'; });
  };
  size_t size = query().size();
  for (const auto& [name, value] : headers) {
    if (std::ranges::count(refused_headers, lower(name)) > 0 || !is_ascii(value, ' ')) return false;
    size += name.size() + value.size() + std::string_view(": \r\n").size();
  }
  return handler == Handler::http && host.empty() && is_ascii(query(), '!') && size <= largest_redirected;
}

std::optional<Probes> Probes::with_added_liveness() const {
  if (!has_readiness_route()) return std::nullopt;
  if (liveness && (liveness->handler != Handler::tcp || readiness->handler == Handler::tcp))
    return std::nullopt;
  Probes added = *this;
  added.liveness = readiness;
  if (liveness) {
    added.liveness->delay = std::max(liveness->delay, readiness->delay);
    added.replaced_window = liveness->window();
  }
  return added;
}

bool Probes::has_liveness_route() const {
  return liveness &&
         !(liveness->same_route(asked()) && std::ranges::is_permutation(liveness->headers, asked().headers));
}

LivenessTiming Probes::injected_timing(bool redirected) const {
  LivenessTiming timing{.period = livez_period, .timeout = livez_timeout};
  if (redirected) {
    timing.timeout = std::min<int64_t>(liveness->timeout + redirect_allowance, INT32_MAX);
    // No shorter than the timeout, so that the window is the same whether probes fail at once or time out.
    timing.period = std::max({liveness->period, timing.timeout, livez_period});
  }
  const int64_t periods = (std::max(shortest_window, window()) + timing.period - 1) / timing.period;
  timing.failures = std::min<int64_t>(periods + 1, INT32_MAX);
  return timing;
}

Probes read_probes(const Value& container) {
  return {read_probe(container, "startupProbe"), read_probe(container, "readinessProbe"),
          read_probe(container, "livenessProbe")};
}

std::string show_probe(const Probe& probe) {
  Json shown, action = Json::object();
  if (probe.handler != Handler::exec) action["port"] = probe.action()["port"].text;
  if (!probe.host.empty()) action["host"] = probe.host;
  if (probe.https) action["scheme"] = "HTTPS";
  if (probe.handler == Handler::grpc) action["service"] = probe.action()["service"].text;
  if (const size_t query = probe.path.find('?'); probe.handler == Handler::http)
    action["path"] = probe.path.substr(0, query) + (query == std::string::npos ? "" : "?***");
  for (const Header& header : probe.headers)
    action["httpHeaders"].push_back({{"name", header.name}, {"value", "***"}});
  shown[probe.action().key] = action;
  for (const auto& [key, field] : timing_fields) shown[key] = probe.*field;
  return write_json(shown);
}

std::optional<int64_t> port_number(const Value& value) {
  const auto number = whole_number(value, UINT16_MAX);
  return number == 0 ? std::nullopt : number;
}

std::vector<int64_t> tcp_ports(const Value& container) {
  std::vector<int64_t> ports;
  for (const Value& port : container["ports"].items()) {
    const auto number = port_number(port["containerPort"]);
    if (number && (!port["protocol"] || port["protocol"].text == "TCP")) ports.push_back(*number);
  }
  return ports;
}

}  // namespace stillalive

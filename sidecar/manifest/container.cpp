#include "manifest/container.hpp"

#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "manifest/resources.hpp"
#include "manifest/sidecar.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

// A frozen sidecar fails its liveness probe within 10 s and is gone 2 s later, while the app's probe needs at
// least 15 s of failures. The timeout is longer than the app's, so that a sidecar on a starved node is not
// killed while it still answers the app's probe in time. Each null is filled in by new_sidecar.
constexpr std::string_view pattern = R"(
name: null
image: null
imagePullPolicy: IfNotPresent
restartPolicy: Always
args: [run]
env:
- {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
ports:
- {name: null, containerPort: null}
startupProbe:
  httpGet: {path: /healthz, port: null}
  periodSeconds: 1
  timeoutSeconds: 2
  failureThreshold: 30
livenessProbe:
  httpGet: {path: /healthz, port: null}
  periodSeconds: 2
  timeoutSeconds: 4
  failureThreshold: 2
  terminationGracePeriodSeconds: 1
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
)";

// The kubelet expands $(NAME) in arguments, and reads $$ as $.
std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '$' ? 2 : 1, letter);
  return escaped;
}

bool is_flag(const Value& argument, const std::string& flag) {
  return argument.text == flag || argument.text.starts_with(flag + "=");
}

void set_unescaped(Value& sidecar, std::string_view key, const std::vector<std::string>& values) {
  const std::string flag = find_setting(key)->flag();
  auto& arguments = sidecar.open("args", Kind::sequence).children;
  size_t place = arguments.size();
  for (size_t i = arguments.size(); i-- > 0;) {
    if (!is_flag(arguments[i], flag)) continue;
    const bool value_follows = arguments[i].text == flag && i + 1 < arguments.size();
    const auto at = arguments.begin() + static_cast<ptrdiff_t>(place = i);
    if (values.size() == 1 && at->text == flag + "=" + values.front()) return;
    arguments.erase(at, at + (value_follows ? 2 : 1));
  }
  for (const auto& value : values) {
    arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(place++),
                     Value::string(fmt::format("{}={}", flag, value)));
  }
}

std::string url_of(const Probe& probe, bool host_network) {
  const uint32_t line = probe.written.line;
  if (!probe.port) {
    throw Refusal{line, fmt::format("{} names a port that the container does not have", probe.written.key)};
  }
  const bool loopback = probe.host == "localhost" || probe.host == "::1" || probe.host.starts_with("127.");
  if (!probe.host.empty() && !(host_network && loopback)) {
    throw Refusal{line, fmt::format("{} asks a host outside the pod, whose sockets the sidecar cannot see",
                                    probe.written.key)};
  }
  if (probe.handler == Handler::grpc && probe.path.find_first_of(" #?%") != std::string::npos) {
    throw Refusal{line, "the name of the gRPC service does not fit in a URL"};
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

void set_route(Value& sidecar, const std::string& section, const Probe* probe, bool host_network) {
  std::vector<std::string> url, headers;
  if (probe) {
    url.push_back(url_of(*probe, host_network));
    for (const Value& header : probe->action()["httpHeaders"].items()) {
      headers.push_back(header["name"].text + ": " + header["value"].text);
    }
  }
  set_unescaped(sidecar, section + ".url", url);
  set_flag(sidecar, section + ".headers", headers);
}

// A limit that the user has set stays, and so does a default that is long enough.
void raise_limit(Value& sidecar, std::string_view key, int64_t least_seconds) {
  const Setting& setting = *find_setting(key);
  const Duration least = std::min<std::chrono::seconds>(std::chrono::seconds(least_seconds), 24h);
  if (least <= parse_duration(setting.default_text)) return;
  if (std::ranges::any_of(sidecar["args"].items(),
                          [&](const Value& each) { return is_flag(each, setting.flag()); }))
    return;
  set_flag(sidecar, key, {write_duration(least)});
}

int64_t allowance(const std::optional<Probe>& probe) { return probe ? probe->delay + probe->window() : 0; }

}  // namespace

Value new_sidecar(const Workload& workload, const std::string& name, int64_t port, bool native) {
  static const Value blank = Value::parse(pattern);
  Value sidecar = blank;
  sidecar.set("name", Value::string(name));
  sidecar.set("image", Value::string(fmt::format("stillalive:{}", version())));
  Value& declared = sidecar.find("ports")->children.front();
  declared.set("name", Value::string(name));
  declared.set("containerPort", Value::number(port));
  for (const auto* probe : {"startupProbe", "livenessProbe"})
    sidecar.find(probe)->find("httpGet")->set("port", Value::number(port));
  if (!native) sidecar.erase("restartPolicy");
  if (Value resources = sidecar_resources(workload))
    sidecar.set("resources", std::move(resources), "securityContext");
  if (port != default_port()) {
    // As a variable, so that `stillalive status` finds it under kubectl exec.
    Value source;
    source.set("value", Value::string(fmt::format(":{}", port)));
    set_variable(sidecar, "listen", std::move(source));
  }
  return sidecar;
}

void set_app(Value& sidecar, const Value& app, const Probes& probes, bool host_network) {
  const auto& [startup, readiness, liveness] = probes;
  const bool asks_readiness = readiness && readiness->handler != Handler::exec;
  const Probe& asked = asks_readiness ? *readiness : *liveness;
  set_route(sidecar, "app", &asked, host_network);

  std::set<int64_t> ports;
  std::string others;
  for (const int64_t port : tcp_ports(app)) {
    if (port != asked.port && ports.insert(port).second)
      others += fmt::format("{}{}", others.empty() ? "" : ",", port);
  }
  set_flag(sidecar, "app.ports", others.empty() ? std::vector<std::string>{} : std::vector{others});

  // To connect to the port that is asked anyway shows nothing more.
  const bool own_route = liveness && !liveness->same_route(asked) &&
                         !(liveness->handler == Handler::tcp && liveness->port == asked.port);
  set_route(sidecar, "liveness", own_route ? &*liveness : nullptr, host_network);

  raise_limit(sidecar, "liveness.start_within",
              allowance(startup) + allowance(liveness ? liveness : readiness));
  const int64_t longest_answer = std::max(asked.timeout, liveness ? liveness->timeout : 0);
  raise_limit(sidecar, "liveness.hung_after", longest_answer);
  raise_limit(sidecar, "liveness.stuck_after", longest_answer);

  std::vector<std::string> budget;
  if (asks_readiness && readiness->timeout > 1) {
    budget.push_back(write_duration(
        std::min<std::chrono::seconds>(std::chrono::seconds(readiness->timeout), 24h) - 200ms));
  }
  set_flag(sidecar, "readiness.budget", budget);
}

void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values) {
  std::vector<std::string> escaped(values.size());
  std::ranges::transform(values, escaped.begin(), escape);
  set_unescaped(sidecar, key, escaped);
}

void set_variable(Value& sidecar, std::string_view key, Value source) {
  const std::string name = find_setting(key)->variable();
  source.set("name", Value::string(name), source.children.front().key);
  auto& variables = sidecar.open("env", Kind::sequence).children;
  const auto found =
      std::ranges::find_if(variables, [&](const Value& each) { return each["name"].text == name; });
  if (found == variables.end()) return variables.push_back(std::move(source));
  source.origin = found->origin;
  *found = std::move(source);
}

}  // namespace stillalive::manifest

#include "manifest/container.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "manifest/resources.hpp"
#include "manifest/sidecar.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

// A frozen sidecar fails its liveness probe within 28 s and is replaced 2 s later, while the app's probe
// needs 55 s of failures. The timeout is long, so that a sidecar on a starved node is not killed. There is no
// startup probe: Istio would send it through a proxy that starts only once it has passed. Each null is filled
// in by blank_sidecar.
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
livenessProbe:
  httpGet: {path: /healthz, port: null}
  periodSeconds: 10
  timeoutSeconds: 8
  failureThreshold: 2
  terminationGracePeriodSeconds: 1
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
)";

constexpr int64_t image_user = 65532;

bool is_flag(const Value& argument, const std::string& flag) {
  return argument.text == flag || argument.text.starts_with(flag + "=");
}

}  // namespace

std::string checked_image(const std::string& text) {
  if (!text.empty() && is_made_of(text, "._-/:@[]+")) return text;
  throw InputError("--image: not an image; write one such as registry.example/stillalive:1.0");
}

std::string checked_pull_secret(const std::string& text) {
  if (!text.empty() && text.size() <= 253 && is_made_of(text, ".-") && lower(text) == text) return text;
  throw InputError(
      "--pull-secret: not a Secret's name; write up to 253 small letters, digits, dots and hyphens");
}

Value blank_sidecar(const Value& name, const Value& port) {
  static const Value blank = Value::parse(pattern);
  Value sidecar = blank;
  sidecar.set("name", name);
  sidecar.set("image", Value::string(fmt::format("stillalive:{}", version())));
  Value& declared = sidecar.find("ports")->children.front();
  declared.set("name", name);
  declared.set("containerPort", port);
  sidecar.find("livenessProbe")->find("httpGet")->set("port", port);
  return sidecar;
}

Value new_sidecar(const Workload& workload, const std::string& name, int64_t port, bool native) {
  Value sidecar = blank_sidecar(Value::string(name), Value::number(port));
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

void keep_from_root(Value& sidecar, const Value& pod_spec) {
  const Value& user = pod_spec["securityContext"]["runAsUser"];
  if (parse_number<double>(user.text) != 0 || sidecar["securityContext"]["runAsUser"]) return;
  for (const auto* key : {"runAsUser", "runAsGroup"})
    sidecar.open("securityContext", Kind::map).set(key, Value::number(image_user), "readOnlyRootFilesystem");
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '$' ? 2 : 1, letter);
  return escaped;
}

bool has_flag(const Value& sidecar, std::string_view key) {
  const std::string flag = find_setting(key)->flag();
  return std::ranges::any_of(sidecar["args"].items(), [&](const Value& each) { return is_flag(each, flag); });
}

void set_flag(Value& sidecar, const Flag& flag) {
  const std::string name = find_setting(flag.key)->flag();
  auto& arguments = sidecar.open("args", Kind::sequence).children;
  const auto before = arguments;
  size_t place = arguments.size();
  for (size_t i = arguments.size(); i-- > 0;) {
    if (!is_flag(arguments[i], name)) continue;
    const bool value_follows = arguments[i].text == name && i + 1 < arguments.size();
    const auto at = arguments.begin() + static_cast<ptrdiff_t>(place = i);
    arguments.erase(at, at + (value_follows ? 2 : 1));
  }
  for (const auto& value : flag.values) {
    arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(place++),
                     Value::string(fmt::format("{}={}", name, value)));
  }
  // Those that were read from the file know their place in it.
  if (arguments == before) arguments = before;
}

void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values) {
  std::vector<std::string> escaped(values.size());
  std::ranges::transform(values, escaped.begin(), escape);
  set_flag(sidecar, {key, escaped});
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

#include "inject/container.hpp"

#include "base/format.hpp"
#include "inject/options.hpp"
#include "manifest/probe.hpp"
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

constexpr std::string_view volume_name = "stillalive-annotations", mount_path = "/run/stillalive";

bool is_flag(const Value& argument, const std::string& flag) {
  return argument.text == flag || argument.text.starts_with(flag + "=");
}

// Replaces a setting's flags in place. `values` are not escaped, so the kubelet expands $(NAME) in them.
void set_arguments(Value& sidecar, std::string_view key, const std::vector<std::string>& values) {
  const std::string name = find_setting(key)->flag();
  auto& arguments = sidecar.open("args", Kind::sequence).children;
  const auto before = arguments;
  size_t place = arguments.size();
  for (size_t i = arguments.size(); i-- > 0;) {
    if (!is_flag(arguments[i], name)) continue;
    const bool value_follows =
        arguments[i].text == name && i + 1 < arguments.size() && !arguments[i + 1].text.starts_with("--");
    const auto at = arguments.begin() + static_cast<ptrdiff_t>(place = i);
    arguments.erase(at, at + (value_follows ? 2 : 1));
  }
  for (const auto& value : values) {
    arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(place++),
                     Value::string(fmt::format("{}={}", name, value)));
  }
  // If nothing changed, keep the old values: they have their `origin`, so the file is not edited.
  if (arguments == before) arguments = before;
}

}  // namespace

Value blank_sidecar(const Value& name, const Value& port) {
  static const Value blank = Value::parse(pattern);
  Value sidecar = blank;
  sidecar.set("name", name);
  sidecar.set("image", Value::string(default_image()));
  Value& declared = sidecar.find("ports")->children.front();
  declared.set("name", name);
  declared.set("containerPort", port);
  sidecar.find("livenessProbe")->find("httpGet")->set("port", port);
  return sidecar;
}

Value new_sidecar(const std::string& name, int64_t port, bool native) {
  Value sidecar = blank_sidecar(Value::string(name), Value::number(port));
  if (!native) sidecar.erase("restartPolicy");
  // As a variable, so that `stillalive status` finds it under kubectl exec.
  if (port != default_port()) set_variable(sidecar, "listen", Value::string(fmt::format(":{}", port)));
  return sidecar;
}

void pass_probes(Value& sidecar, const Value& app, const Value& pod_spec, const Entry& entry) {
  if (!has_flag(sidecar, "probes.host")) set_arguments(sidecar, "probes.host", {"$(POD_IP)"});
  auto settings = probe_settings(app, pod_spec);
  settings.emplace_back("probes.add_liveness", std::vector<std::string>(entry.add_liveness ? 1 : 0, "true"));
  settings.emplace_back("probes.shed", std::vector<std::string>(entry.shed ? 1 : 0, "true"));
  for (const auto& [key, values] : settings) {
    if (!entry.set.contains(std::string(key))) set_flag(sidecar, key, values);
  }
}

Value annotations_volume() {
  return Value::parse(
      fmt::format("{{name: {}, downwardAPI: {{items: [{{path: annotations, fieldRef: {{fieldPath: "
                  "metadata.annotations}}}}]}}}}",
                  volume_name));
}

void add_annotations_volume(Value& pod_spec) {
  auto& volumes = pod_spec.open("volumes", Kind::sequence).children;
  const auto found = std::ranges::find_if(volumes, is_named(volume_name));
  if (found == volumes.end()) return volumes.push_back(annotations_volume());
  if (!(*found)["downwardAPI"])
    throw Obstacle{found->line, fmt::format("the pod has a volume {} of its own; rename it", volume_name)};
}

void mount_annotations(Value& sidecar) {
  if (!has_flag(sidecar, "annotations"))
    set_flag(sidecar, "annotations", {fmt::format("{}/annotations", mount_path)});
  auto& mounts = sidecar.open("volumeMounts", Kind::sequence, "ports").children;
  if (std::ranges::none_of(mounts, is_named(volume_name)))
    mounts.push_back(Value::parse(fmt::format("{{name: {}, mountPath: {}}}", volume_name, mount_path)));
}

bool remove_annotations_volume(Workload& workload) {
  for (const Value* container : workload.containers()) {
    if (find_named((*container)["volumeMounts"], volume_name)) return false;
  }
  Value* volumes = workload.pod.find("spec")->find("volumes");
  return volumes != nullptr && std::erase_if(volumes->children, is_named(volume_name)) > 0;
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

bool has_variable(const Value& sidecar, std::string_view key) {
  return find_named(sidecar["env"], find_setting(key)->variable()) != nullptr;
}

void set_flag(Value& sidecar, std::string_view key, const std::vector<std::string>& values) {
  std::vector<std::string> escaped(values.size());
  std::ranges::transform(values, escaped.begin(), escape);
  set_arguments(sidecar, key, escaped);
}

void set_variable(Value& sidecar, std::string_view key, Value value) {
  const std::string name = find_setting(key)->variable();
  const auto* field = value.kind == Kind::map ? "valueFrom" : "value";
  Value variable;
  variable.set("name", Value::string(name));
  variable.set(field, std::move(value));
  auto& variables = sidecar.open("env", Kind::sequence).children;
  const auto found = std::ranges::find_if(variables, is_named(name));
  if (found == variables.end()) return variables.push_back(std::move(variable));
  variable.origin = found->origin;
  *found = std::move(variable);
}

}  // namespace stillalive::manifest

#include "inject/stacks.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "inject/wiring.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::string_view faulthandler = "PYTHONFAULTHANDLER";

std::optional<int64_t> id_of(const Value& container, const Value& spec, std::string_view key) {
  const Value& own = container["securityContext"][key];
  return parse_number<int64_t>((own ? own : spec["securityContext"][key]).text);
}

Value& open_holder(Value& app, Entry& entry, std::string_view key, Kind kind) {
  if (const Value* written = app.find(key); written && written->children.empty())
    entry.empty.set(key, *written);
  return app.open(key, kind);
}

}  // namespace

std::string stacks_of(const Sidecar& sidecar) {
  const std::string runtime = lower(trim(sidecar.setting("liveness.stacks")));
  return is_off(runtime) ? "" : runtime;
}

std::string obstacle_to_stacks(const Value& spec, const Value& app, std::string_view runtime, int64_t port) {
  if (const Value& hook = app["lifecycle"]["preStop"]; hook && !asks(hook, port))
    return "it has a preStop hook of its own, and a container has only one; remove that and inject again";
  if (id_of(app, spec, "runAsUser") == 0)
    return "it runs as root, which the sidecar cannot signal; give it another runAsUser and inject again";
  if (spec["hostPID"].is_true()) return "with hostPID the sidecar could signal other pods; turn that off";
  if (runtime == "node" && spec["hostNetwork"].is_true())
    return "with hostNetwork Node's inspector would be open to the whole node; turn that off";
  return "";
}

std::string run_as_app(Value& sidecar, const Value& app, const Value& spec) {
  for (const auto* key : {"runAsUser", "runAsGroup"}) {
    const auto id = id_of(app, spec, key);
    if (id && id != id_of(sidecar, spec, key))
      sidecar.open("securityContext", Kind::map).set(key, Value::number(*id), "readOnlyRootFilesystem");
  }
  if (!id_of(app, spec, "runAsUser")) {
    return "the manifest does not name its user, and stacks need a sidecar that has the same; write "
           "runAsUser and runAsGroup in its securityContext and inject again, unless the cluster assigns "
           "them";
  }
  if (id_of(app, spec, "runAsGroup")) return "";
  return "the manifest does not name its group, so the sidecar finds it only while the pod has no other "
         "container; write runAsGroup in its securityContext and inject again";
}

void add_hook(Value& app, Entry& entry, std::string_view runtime) {
  if (!app["lifecycle"]["preStop"]) {
    open_holder(app, entry, "lifecycle", Kind::map)
        .set("preStop", Value::parse(fmt::format("{{httpGet: {{path: /prestop, port: {}}}}}", entry.port)));
  }
  if (runtime == "python" && !find_named(app["env"], faulthandler)) {
    open_holder(app, entry, "env", Kind::sequence)
        .children.push_back(Value::parse(fmt::format("{{name: {}, value: '1'}}", faulthandler)));
    entry.faulthandler = true;
  }
}

void remove_hook(Value& app, Entry& entry) {
  if (asks(app["lifecycle"]["preStop"], entry.port)) {
    app.find("lifecycle")->erase("preStop");
    restore_if_empty(app, entry.empty, "lifecycle");
  }
  if (entry.faulthandler && !app["env"].items().empty()) {
    std::erase_if(app.find("env")->children, is_named(faulthandler));
    restore_if_empty(app, entry.empty, "env");
  }
  entry.faulthandler = false;
  entry.empty = {};
}

}  // namespace stillalive::manifest

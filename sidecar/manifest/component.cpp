#include "manifest/component.hpp"

#include "base/text.hpp"
#include "manifest/derived.hpp"
#include "manifest/receipt.hpp"
#include "manifest/sidecar.hpp"
#include "manifest/wiring.hpp"

namespace stillalive::manifest {
namespace {

const Value* find_named(const Value& list, std::string_view name) {
  const auto& items = list.items();
  const auto found =
      std::ranges::find_if(items, [&](const Value& each) { return each["name"].text == name; });
  return found == items.end() ? nullptr : &*found;
}

// `probe` with the fields that the variables with this prefix hold.
Value restored(Value probe, const Value& sidecar, const std::string& prefix) {
  const auto restore = [&](Value& map, std::string_view key, const char* name) {
    const Value* variable = find_named(sidecar["env"], prefix + name);
    if (!variable) return;
    const std::string& text = (*variable)["value"].text;
    if (text == "null") return map.erase(key);
    const auto number = key == "path" ? std::nullopt : parse_number<int64_t>(text);
    map.set(key, number ? Value::number(*number) : Value::string(text));
  };
  restore(*probe.find("httpGet"), "path", "PATH");
  restore(*probe.find("httpGet"), "port", "PORT");
  restore(probe, "periodSeconds", "PERIOD");
  restore(probe, "timeoutSeconds", "TIMEOUT");
  restore(probe, "failureThreshold", "FAILURES");
  return probe;
}

}  // namespace

Value component_entry(const Workload& workload) {
  const Value* sidecar = find_named(workload.spec()["initContainers"], "stillalive");
  if (!sidecar || !find_named((*sidecar)["env"], "READINESS_PORT")) return {};
  const int64_t port = default_port();
  for (const Value& app : workload.spec()["containers"].items()) {
    const Value &liveness = app["livenessProbe"], &readiness = app["readinessProbe"];
    if (!asks(readiness, port)) continue;
    Value entry;
    entry.key = app["name"].text;
    entry.set("sidecar", Value::string("stillalive"));
    entry.set("port", Value::number(port));
    entry.set("rule", Value::string("veto"));
    if (liveness)
      entry.set("livenessProbe", asks(liveness, port) ? restored(liveness, *sidecar, "LIVENESS_") : liveness);
    entry.set("readinessProbe", restored(readiness, *sidecar, "READINESS_"));
    entry.set(readyz_timeout_key, readiness["timeoutSeconds"]);
    entry.set(component_key, Value::parse("true"));
    return entry;
  }
  return {};
}

bool component_lost_liveness_route(const Workload& workload) {
  const Value entry = component_entry(workload);
  if (!entry || workload.pod["metadata"]["annotations"][receipt_annotation]) return false;
  Value app = *find_named(workload.spec()["containers"], entry.key);
  if (!asks(app["livenessProbe"], default_port())) return false;
  restore_probes(app, entry, default_port());
  return separate_liveness(read_probes(app)) != nullptr;
}

}  // namespace stillalive::manifest

#include "inject/component.hpp"

#include "base/text.hpp"
#include "inject/wiring.hpp"
#include "manifest/sidecar.hpp"

namespace stillalive::manifest {
namespace {

// `probe` with the author's fields, from the variables with this prefix. "null" marks a field left out.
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

std::optional<Entry> component_entry(const Workload& workload) {
  const Value* sidecar = find_named(workload.spec()["initContainers"], "stillalive");
  if (!sidecar || !find_named((*sidecar)["env"], "READINESS_PORT")) return std::nullopt;
  const int64_t port = default_port();
  for (const Value& app : workload.spec()["containers"].items()) {
    const Value &liveness = app["livenessProbe"], &readiness = app["readinessProbe"];
    if (!asks(readiness, port)) continue;
    Entry entry{.app = app["name"].text,
                .sidecar = "stillalive",
                .port = port,
                .writer = Entry::Writer::component,
                .readyz_timeout = readiness["timeoutSeconds"]};
    if (asks(liveness, port)) entry.probes.set("livenessProbe", restored(liveness, *sidecar, "LIVENESS_"));
    entry.probes.set("readinessProbe", restored(readiness, *sidecar, "READINESS_"));
    return entry;
  }
  return std::nullopt;
}

bool component_lost_liveness_route(const Workload& workload) {
  const auto entry = component_entry(workload);
  if (!entry || !entry->probes["livenessProbe"] || workload.pod["metadata"]["annotations"][record_annotation])
    return false;
  Value app = *find_named(workload.spec()["containers"], entry->app);
  restore_probes(app, *entry);
  return read_probes(app).has_liveness_route();
}

}  // namespace stillalive::manifest

#include "inject/obstacles.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/sidecar.hpp"

namespace stillalive::manifest {
namespace {

bool is_contested(const Value& value) {
  return (value.origin && value.origin->contested) || std::ranges::any_of(value.children, is_contested);
}

void require(bool holds, const Value& at, std::string reason) {
  if (!holds) throw Obstacle{at.line, std::move(reason)};
}

void check_labels(const Value& pod, const Value& namespace_object) {
  const Value &own = pod["metadata"]["labels"][inject_label],
              &shared = namespace_object["metadata"]["labels"][inject_label];
  for (const auto& [label, whose] : {std::pair(&own, "its"), std::pair(&shared, "its namespace's")}) {
    require(!*label || label->text == "true" || label->text == "observe", pod,
            fmt::format("{} label {} is \"{}\", not true or observe", whose, inject_label,
                        printable(label->text, 63)));
  }
  if (own) return;
  require(shared || !namespace_object, pod,
          fmt::format("neither it nor its namespace has the label {}", inject_label));
  std::string cause = "it has no controller";
  for (const Value& owner : pod["metadata"]["ownerReferences"].items()) {
    if (!owner["controller"].is_true()) continue;
    std::string_view version = owner["apiVersion"].text;
    const std::string kind = fmt::format("{}/{}", take_until(version, '/'), owner["kind"].text);
    if (std::ranges::count(controller_kinds, kind) > 0) return;
    cause = "its controller is a " + printable(owner["kind"].text, 63);
  }
  throw Obstacle{pod.line, fmt::format("{}; label the pod itself {}=true to opt in", cause, inject_label)};
}

// Throws Obstacle for the first of the admission policy's conditions that the pod fails.
void check_for_policy(const Workload& workload, const Value& namespace_object) {
  const Value &spec = workload.spec(), &annotations = workload.pod["metadata"]["annotations"];
  check_pod(workload, {});
  check_labels(workload.pod, namespace_object);
  require(!annotations["kubernetes.io/config.mirror"], spec, "it is a static pod; use inject on its file");
  require(!annotations[record_annotation], spec, fmt::format("it has the annotation {}", record_annotation));
  require(!spec["hostNetwork"].is_true(), spec, "it has hostNetwork; use inject --port");
  require(!spec["resources"], spec, "it has pod-level resources; use inject");
  int64_t port = default_port();
  const Value* first_probed = nullptr;
  for (const Value& app : spec["containers"].items()) {
    const Value& probe = app["livenessProbe"] ? app["livenessProbe"] : app["readinessProbe"];
    if (probe && !first_probed) first_probed = &app;
    if (!probe || probe["exec"]) continue;
    check_app(workload, {}, app);
    check_port(workload, port++);
  }
  if (!first_probed) throw Obstacle{spec.line, "it has no liveness or readiness probe"};
  // If the policy skipped every container for its exec probe, this says so.
  if (port == default_port()) check_app(workload, {}, *first_probed);
}

}  // namespace

void check_pod(const Workload& workload, const Record& record) {
  const Value& spec = workload.spec();
  for (const auto* holder : {"labels", "annotations"}) {
    const Value& choice = workload.pod["metadata"][holder][inject_label];
    require(lower(choice.text) != "false", choice, fmt::format("the pod opts out with {}", inject_label));
  }
  require(spec["os"]["name"].text != "windows" && spec["nodeSelector"]["kubernetes.io/os"].text != "windows",
          spec, "the sidecar runs only on Linux");
  require(!is_contested(workload.object), spec,
          "a key stands before a << that sets it too, and parsers differ on which wins; move the << first");
  for (const Value* container : workload.containers()) {
    require(record.has_sidecar(*container) || !read_sidecar(*container), *container,
            "the pod has a stillalive container that inject did not write");
  }
}

void check_app(const Workload& workload, const Record& record, const Value& app) {
  const auto is_namesake = [&](const Value* other) { return (*other)["name"].text == app["name"].text; };
  require(!app["name"].text.empty() && std::ranges::count_if(workload.containers(), is_namesake) == 1,
          workload.spec(), "it needs a name of its own");
  const Probes probes = read_probes(app);
  require(probes.liveness || probes.readiness, app,
          "it has no liveness or readiness probe to take its address from");
  for (const auto* probe : {&probes.liveness, &probes.readiness}) {
    // An exec readiness probe stays as it is, if there is a liveness probe to take the address from.
    if (!*probe || (probe == &probes.readiness && probes.liveness && !probes.has_readiness_route())) continue;
    if (auto obstacle = obstacle_to_asking(**probe, workload.spec())) throw Obstacle(*obstacle);
  }
  for (const Entry& entry : record.entries) {
    if (const Value* probe = probe_on(app, entry.port)) {
      throw Obstacle{
          probe->line,
          fmt::format("its {} asks a sidecar, but the annotation does not say what it was", probe->key)};
    }
  }
}

void check_port(const Workload& workload, int64_t port) {
  require(port <= UINT16_MAX, workload.spec(), "no port is left; choose a lower one with --port");
  for (const Value* container : workload.containers()) {
    require(!probe_on(*container, port) && std::ranges::count(tcp_ports(*container), port) == 0, *container,
            fmt::format("port {} is already in use in the pod; choose another with --port", port));
  }
}

std::string skip_reason(const Value& pod, const Value& namespace_object) try {
  Value object = pod;
  check_for_policy({object, object}, namespace_object);
  return fmt::format("{}it is older than the label or the policy, or past the policy's limits; recreate it",
                     namespace_object ? "" : "its namespace may lack the label, or ");
} catch (const Obstacle& obstacle) {
  return obstacle.reason;
}

}  // namespace stillalive::manifest

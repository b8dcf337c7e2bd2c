#include "manifest/workload.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive::manifest {
namespace {

struct WorkloadKind {
  std::string_view name;
  std::string_view path_to_pod;
};

constexpr auto workload_kinds = std::to_array<WorkloadKind>({
    {"Pod", ""},
    {"Deployment", "spec.template"},
    {"StatefulSet", "spec.template"},
    {"DaemonSet", "spec.template"},
    {"ReplicaSet", "spec.template"},
    {"Rollout", "spec.template"},
    {"Job", "spec.template"},
    {"CronJob", "spec.jobTemplate.spec.template"},
});

const WorkloadKind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(workload_kinds, name, &WorkloadKind::name);
  return found == workload_kinds.end() ? nullptr : found;
}

// A Helm template can be valid YAML, if every {{ lies inside a string. No real name or image holds one.
void reject_template(const yaml::File& file, const yaml::Node* node) {
  if (node && node->text.find("{{") != std::string::npos) yaml::fail(file, *node, yaml::unrendered_template);
}

}  // namespace

std::string Workload::title() const {
  const Value& metadata = object["metadata"];
  const Value& name = metadata["name"] ? metadata["name"] : metadata["generateName"];
  return fmt::format("{}/{}", object["kind"].text, printable(name.text));
}

bool Workload::runs_to_completion() const {
  const std::string& policy = spec()["restartPolicy"].text;
  return object["kind"].text.ends_with("Job") || policy == "Never" || policy == "OnFailure";
}

std::vector<const Value*> Workload::containers() const {
  std::vector<const Value*> all;
  for (const auto* list : {"initContainers", "containers"}) {
    for (const Value& container : spec()[list].items()) all.push_back(&container);
  }
  if (all.size() > most_containers) {
    throw Obstacle{spec().line, fmt::format("the pod has more than {} containers", most_containers)};
  }
  return all;
}

const Value* find_named(const Value& list, std::string_view name) {
  const auto found = std::ranges::find_if(list.items(), is_named(name));
  return found == list.items().end() ? nullptr : &*found;
}

bool is_of_interest(const yaml::File& file, const yaml::Node& root) {
  if (root.kind == Kind::scalar) {
    yaml::fail(file, root, "text, not a manifest; give objects with apiVersion and kind");
  }
  reject_template(file, &root["metadata"]["name"]);
  const std::string& kind = root["kind"].text;
  return find_kind(kind) || kind.ends_with("List") || kind == "Service";
}

std::optional<std::string> meant_kind(const yaml::Node& object) {
  const std::string &written = object["kind"].text, &version = object["apiVersion"].text;
  // Another group may have kinds of its own, with any name.
  const bool is_custom = version.find('.') != std::string::npos && !version.starts_with("argoproj.io/");
  if (is_custom || written.empty() || find_kind(written)) return std::nullopt;
  std::vector<std::string> candidates;
  for (const WorkloadKind& kind : workload_kinds) {
    const yaml::Node* pod = &object;
    for (auto path = kind.path_to_pod; !path.empty();) pod = &(*pod)[take_until(path, '.')];
    if ((*pod)["spec"]["containers"]) candidates.emplace_back(kind.name);
  }
  return closest(written, candidates);
}

Value* list_items(Value& object) {
  const bool is_list = object["kind"].text.ends_with("List") && object["items"].kind == Kind::sequence;
  return is_list ? object.find("items") : nullptr;
}

std::optional<Workload> as_workload(const yaml::File& file, Value& object) {
  const auto* kind = find_kind(object["kind"].text);
  if (!kind) return std::nullopt;
  Value* pod = &object;
  for (auto path = kind->path_to_pod; pod && !path.empty();) pod = pod->find(take_until(path, '.'));
  if (!pod || !(*pod)["spec"]["containers"]) return std::nullopt;
  const Value& containers = (*pod)["spec"]["containers"];
  const auto is_map = [](const Value& container) { return container.kind == Kind::map; };
  if (containers.kind != Kind::sequence || !std::ranges::all_of(containers.children, is_map)) {
    yaml::fail(file, *containers.origin,
               "containers is not a list of containers; begin each with \"- name:\"");
  }
  for (const Value& container : containers.children) {
    for (const auto* key : {"name", "image"}) reject_template(file, container[key].origin);
  }
  return Workload{object, *pod};
}

}  // namespace stillalive::manifest

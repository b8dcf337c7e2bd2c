#pragma once

#include <optional>

#include "edit/value.hpp"

namespace stillalive::manifest {

constexpr size_t most_containers = 100;

// An object that runs pods.
struct Workload {
  Value& object;
  Value& pod;  // has `metadata` and `spec`: the object itself, or its template

  const Value& spec() const { return pod["spec"]; }
  std::string title() const;  // "Deployment/web"
  bool runs_to_completion() const;

  // Init containers first. Throws Obstacle if there are too many.
  std::vector<const Value*> containers() const;
};

// For the lists whose items have a `name`, such as containers, variables and volumes.
inline auto is_named(std::string_view name) {
  return [name](const Value& item) { return item["name"].text == name; };
}
const Value* find_named(const Value& list, std::string_view name);

// Whether a document may hold a workload or a Service. Throws InputError if it is no manifest at all.
bool is_of_interest(const yaml::File& file, const yaml::Node& root);

// The kind of workload that an object with containers seems to misspell.
std::optional<std::string> meant_kind(const yaml::Node& object);

// The `items` of a List.
Value* list_items(Value& object);

// Nothing for other kinds, and for one with no pod template. Throws InputError for an unrendered template.
std::optional<Workload> as_workload(const yaml::File& file, Value& object);

}  // namespace stillalive::manifest

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/json.hpp"

// Turns kubectl's list and the sidecars' answers into the output of `stillalive pods`. It runs no kubectl.
namespace stillalive::pods {

// One sidecar, or a pod with none. Its strings are safe to print on a terminal, except those in `status`.
struct Row {
  std::string space, pod, container;  // `space` is the namespace
  std::string workload;               // "deployment/web"
  int64_t port = 0;
  int64_t restarts = 0;  // of the app, as the kubelet counts them
  bool terminating = false;
  Json status;          // its /status, or null
  std::string trouble;  // why `status` is null

  bool has_sidecar() const { return !container.empty(); }
};

// Namespace objects by name, with only their labels.
using Namespaces = std::map<std::string, Json>;
// Takes kubectl's JSON for one namespace or for a list.
Namespaces read_namespaces(std::string_view text);

// The Namespace of this name, or null if it cannot be read.
using NamespaceLookup = std::function<Json(const std::string&)>;

// Takes the output of `kubectl get pods -o json`. A sidecar that is not running has its `trouble` set. With
// a lookup, each pod with no sidecar gets a row too, whose `trouble` says why it has none.
std::vector<Row> find_sidecars(std::string_view pod_list, const NamespaceLookup& namespace_named);

struct Layout {
  bool with_namespaces = false, wide = false;
};
std::string as_table(const std::vector<Row>& rows, Layout layout);
std::string as_json(const std::vector<Row>& rows);

}  // namespace stillalive::pods

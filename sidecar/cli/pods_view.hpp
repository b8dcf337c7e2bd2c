#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

// What `stillalive pods` makes of kubectl's list and the sidecars' answers. Nothing here runs kubectl.
namespace stillalive::pods {

// One sidecar. Its text is safe for a terminal, but for what `status` holds.
struct Row {
  std::string space, pod, container;  // `space` is the namespace
  std::string workload;               // "deployment/web"
  int64_t port = 0;
  int64_t restarts = 0;  // of the app, as the kubelet counts them
  bool terminating = false;
  Json status;          // its /status, or null
  std::string trouble;  // why it has none
};

// Takes the output of `kubectl get pods -o json`. A sidecar that is not running has its `trouble` set.
std::vector<Row> find_sidecars(std::string_view pod_list);

std::string as_table(const std::vector<Row>& rows, bool with_namespaces);
std::string as_json(const std::vector<Row>& rows);

}  // namespace stillalive::pods

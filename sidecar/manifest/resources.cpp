#include "manifest/resources.hpp"

#include <cmath>
#include <cstdlib>

namespace stillalive::manifest {
namespace {

// The CPU request is the scheduler's weight: a lower one makes /livez wait behind a saturated app.
// No CPU limit where the class allows it: throttling could only delay /livez.
constexpr std::string_view burstable = "{requests: {cpu: 100m, memory: 16Mi}, limits: {memory: 64Mi}}";
constexpr std::string_view guaranteed =
    "{requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}";

// A quantity such as 500m, 0.5, 1Gi or 1e9, in thousandths.
double quantity(const Value& value) {
  char* rest = nullptr;
  const double number = std::strtod(value.text.c_str(), &rest);
  const std::string_view suffix = rest;
  const bool binary = suffix.ends_with('i');
  const size_t unit =
      suffix.empty() ? 3 : std::string_view(binary ? "    KMGTPE" : "num kMGTPE").find(suffix.front());
  double scale = 1000;
  for (size_t i = 3; i < unit && unit != suffix.npos; ++i) scale *= binary ? 1024 : 1000;
  for (size_t i = unit; i < 3; ++i) scale /= 1000;
  return std::nearbyint(number * scale);
}

}  // namespace

Value sidecar_resources(const Workload& workload) {
  // Resources of the whole pod decide its class, and its containers together may not ask for more.
  if (!workload.spec()["resources"].children.empty()) return {};
  bool any = false, all_equal = true;
  for (const Value* container : workload.containers()) {
    const Value& resources = (*container)["resources"];
    for (const auto* name : {"cpu", "memory"}) {
      const double limit = quantity(resources["limits"][name]);
      const double request = resources["requests"][name] ? quantity(resources["requests"][name]) : limit;
      any |= limit > 0 || request > 0;
      all_equal &= limit > 0 && request == limit;
    }
  }
  return any ? Value::parse(all_equal ? guaranteed : burstable) : Value();
}

}  // namespace stillalive::manifest

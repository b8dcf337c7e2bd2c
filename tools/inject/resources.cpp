#include "inject/resources.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/format.hpp"

namespace stillalive::manifest {
namespace {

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

// `written`, or else the default that a LimitRange gives under the first of `keys` that it has.
Value or_default(const Value& written, std::string_view name, const std::vector<const Value*>& ranges,
                 std::initializer_list<std::string_view> keys) {
  if (written) return written;
  for (const Value* range : ranges) {
    for (const auto key : keys) {
      if (const Value& given = (*range)[key][name]) return given;
    }
  }
  return written;
}

}  // namespace

Value sidecar_resources(const Workload& workload, const std::vector<const Value*>& ranges,
                        const Value* left_out) {
  // Pod-level resources decide the QoS class, and the containers' requests together may not exceed them.
  if (!workload.spec()["resources"].children.empty()) return {};
  bool any = false, guaranteed = true, cpu_limited = true;
  double cpu_ratio = 1;
  for (const Value* container : workload.containers()) {
    if (container == left_out) continue;
    const Value& resources = (*container)["resources"];
    for (const std::string_view name : {"cpu", "memory"}) {
      const Value &most = resources["limits"][name], &least = resources["requests"][name];
      const double limit = quantity(or_default(most, name, ranges, {"default", "max"}));
      const double request = quantity(
          or_default(least ? least : most, name, ranges, {"defaultRequest", "default", "max", "min"}));
      any |= limit > 0 || request > 0;
      guaranteed &= limit > 0 && request == limit;
      if (name != "cpu") continue;
      cpu_limited &= limit > 0;
      if (request > 0) cpu_ratio = std::max(cpu_ratio, limit / request);
    }
  }
  if (!any) return {};
  if (guaranteed) {
    return Value::parse(
        fmt::format("{{requests: {{cpu: {0}m, memory: {1}}}, limits: {{cpu: {0}m, memory: {1}}}}}",
                    lowest_cpu_limit, memory_limit));
  }
  // A CPU limit can delay /livez, so there is one only if every other container has one, since a quota may
  // then demand it. Its ratio to the request follows the highest among them, which any LimitRange must allow.
  const auto limit =
      static_cast<int>(std::clamp<double>(cpu_request * cpu_ratio, lowest_cpu_limit, highest_cpu_limit));
  return Value::parse(fmt::format("{{requests: {{cpu: {}m, memory: {}}}, limits: {{{}memory: {}}}}}",
                                  cpu_request, memory_request,
                                  cpu_limited ? fmt::format("cpu: {}m, ", limit) : "", memory_limit));
}

void fit_resources(Value& resources, const std::vector<const Value*>& ranges) {
  for (const Value* range : ranges) {
    for (const std::string_view name : {"cpu", "memory"}) {
      const Value &least = (*range)["min"][name], &most = (*range)["max"][name];
      for (const auto* list : {"requests", "limits"}) {
        if (!resources[list][name]) continue;
        const double amount = quantity(resources[list][name]);
        if (amount < quantity(least)) resources.find(list)->set(name, least);
        if (most && amount > quantity(most)) resources.find(list)->set(name, most);
      }
      const double ratio = quantity((*range)["maxLimitRequestRatio"][name]);
      const Value &request = resources["requests"][name], &limit = resources["limits"][name];
      if (ratio > 0 && request && quantity(request) * ratio < quantity(limit) * 1000)
        resources.find("requests")->set(name, limit);
    }
  }
}

}  // namespace stillalive::manifest

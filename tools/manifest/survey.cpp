#include "manifest/survey.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/long_lists.hpp"

namespace stillalive::manifest {
namespace {

// Whether the text holds `key: value`, as YAML or JSON, with or without quotes.
bool has_entry(std::string_view text, std::string_view key, std::string_view value) {
  for (size_t at = 0; (at = text.find(key)) != text.npos;) {
    text.remove_prefix(at + key.size());
    text.remove_prefix(std::min(text.find_first_not_of("\"': "), text.size()));
    if (text.starts_with(value) && text.substr(0, text.find_first_of("\"' ,}\r\n")) == value) return true;
  }
  return false;
}

constexpr std::string_view limit_range_kind = "LimitRange", autoscaler_kind = "HorizontalPodAutoscaler";

// An object with no namespace may be applied to any.
bool may_share_namespace(const Value& one, const Value& other) {
  const Value &first = one["metadata"]["namespace"], &second = other["metadata"]["namespace"];
  return !first || !second || first.text == second.text;
}

// With no metrics, an autoscaler goes by the utilization of CPU.
bool scales_by_pod_requests(const Value& autoscaler) {
  const auto& metrics = autoscaler["spec"]["metrics"].items();
  return metrics.empty() || std::ranges::any_of(metrics, [](const Value& metric) {
           return metric["type"].text == "Resource" && metric["resource"]["target"]["averageUtilization"];
         });
}

bool names_secret(const Value& value, const std::string& secret) {
  const bool is_reference = value.key == "secretKeyRef" || value.key == "secretRef" || value.key == "secret";
  return (is_reference && (value["name"].text == secret || value["secretName"].text == secret)) ||
         std::ranges::any_of(value.children, [&](const Value& child) { return names_secret(child, secret); });
}

}  // namespace

void Survey::add(const yaml::File& file) {
  if (file.text.find(limit_range_kind) == std::string::npos &&
      file.text.find(autoscaler_kind) == std::string::npos)
    return;
  const auto keep = [&](Value& object) {
    object.forget_origin();
    if (object["kind"].text == limit_range_kind) limit_ranges.push_back(object);
    if (object["kind"].text == autoscaler_kind && scales_by_pod_requests(object)) {
      const std::string target = object["spec"]["scaleTargetRef"]["name"].text;
      autoscalers.emplace(target, std::move(object));
    }
  };
  for_each_object(file, keep, [](const yaml::Node& root) {
    return root["kind"].text == limit_range_kind || root["kind"].text == autoscaler_kind;
  });
}

std::vector<const Value*> Survey::limits_for(const Workload& workload) const {
  std::vector<const Value*> found;
  for (const Value& range : limit_ranges) {
    if (!may_share_namespace(range, workload.object)) continue;
    for (const Value& limits : range["spec"]["limits"].items()) {
      if (limits["type"].text == "Container") found.push_back(&limits);
    }
  }
  return found;
}

std::string Survey::autoscaler_warning(const Workload& workload) const {
  for (auto [each, end] = autoscalers.equal_range(workload.object["metadata"]["name"].text); each != end;
       ++each) {
    const Value& autoscaler = each->second;
    if (autoscaler["spec"]["scaleTargetRef"]["kind"].text != workload.object["kind"].text ||
        !may_share_namespace(autoscaler, workload.object))
      continue;
    return fmt::format(
        "{} {} counts the sidecar's requests in its Resource target, so it scales up late or never; write "
        "type: ContainerResource with the app's container",
        autoscaler_kind, printable(autoscaler["metadata"]["name"].text));
  }
  return "";
}

bool uses_secret(const Value& container, const Value& pod_spec, const std::string& secret) {
  return names_secret(container, secret) ||
         std::ranges::any_of(pod_spec["volumes"].items(), [&](const Value& volume) {
           return names_secret(volume, secret) && find_named(container["volumeMounts"], volume["name"].text);
         });
}

bool may_infer_health_check(const std::vector<std::string_view>& texts) {
  const auto holds = [&](std::string_view word) {
    return std::ranges::any_of(texts, [&](auto text) { return text.find(word) != text.npos; });
  };
  if (holds("cloud.google.com/backend-config")) return false;
  if (holds("cloud.google.com/neg")) return true;
  const bool other_class = (holds("ingressClassName") || holds("ingress.class")) && !holds("gce");
  return !other_class &&
         std::ranges::any_of(texts, [](auto text) { return has_entry(text, "kind", "Ingress"); });
}

}  // namespace stillalive::manifest

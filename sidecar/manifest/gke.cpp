#include "manifest/gke.hpp"

#include <algorithm>

namespace stillalive::manifest {
namespace {

// In YAML or JSON, with any quotes.
bool has_entry(std::string_view text, std::string_view key, std::string_view value) {
  for (size_t at = 0; (at = text.find(key)) != text.npos;) {
    text.remove_prefix(at + key.size());
    text.remove_prefix(std::min(text.find_first_not_of("\"': "), text.size()));
    if (text.starts_with(value) && text.substr(0, text.find_first_of("\"' ,}\r\n")) == value) return true;
  }
  return false;
}

}  // namespace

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

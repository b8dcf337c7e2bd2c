#pragma once

#include <optional>

#include "base/time.hpp"
#include "edit/value.hpp"
#include "settings/given.hpp"

namespace stillalive::manifest {

// Stands for the pod's address, which a manifest does not hold, when settings are checked.
constexpr std::string_view example_pod_ip = "192.0.2.1";

// What a manifest tells of how a stillalive container will run.
struct Sidecar {
  const Value* container = nullptr;
  // By key, from its flags and variables, with each $(NAME) expanded as the kubelet would.
  std::map<std::string, std::vector<std::string>> settings;
  bool partial = false;         // a file, a Secret or a ConfigMap may add to them
  std::optional<int64_t> port;  // nothing if it is not known
  std::string problem;          // why it would refuse to start

  // These are known only if it is not partial, and has no problem.
  std::optional<Duration> budget, injected_window;  // if they are set or derived
  std::vector<std::string> warnings, annotation_problems;

  std::string setting(const std::string& key) const;
  // The readiness.budget in `settings`, in seconds and rounded up. 0 if there is none.
  int64_t written_budget() const;
};

// Nothing if this is some other container. Without `pod`, what comes from its annotations is not known.
std::optional<Sidecar> read_sidecar(const Value& container, const Value* pod = nullptr);
// The same, but one with no settings if this is some other container.
inline Sidecar settings_of(const Value& container) { return read_sidecar(container).value_or(Sidecar()); }

// The annotations of a pod that are stillalive's, as a downwardAPI volume would hold them.
std::string annotations_text(const Value& pod);

// What a sidecar derives from the probes that it is given. Empty if it would refuse them.
GivenSettings derived_settings(const Value& container);

bool is_about_database(std::string_view key);
bool is_off(std::string_view value);

int64_t default_port();

}  // namespace stillalive::manifest

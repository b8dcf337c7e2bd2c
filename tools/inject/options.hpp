#pragma once

// What inject and policy are asked to do.

#include <set>

#include "manifest/survey.hpp"

namespace stillalive::manifest {

constexpr std::string_view shed_note =
    "--shed helps only where traffic follows readiness within seconds, and does harm behind some cloud load "
    "balancers; see docs/overload.md";

struct InjectOptions {
  bool remove = false;
  bool observe = false;
  bool peers = false;
  bool plain_container = false;
  std::set<std::string> containers;  // empty: all
  std::optional<int64_t> port;
  // An option below that is not given changes nothing in an existing sidecar.
  std::string image;
  std::string process;
  std::string secret_name, secret_key;
  bool add_liveness = false;
  bool shed = false;
  std::string pull_secret;
  std::map<std::string, std::vector<std::string>> settings;  // by key, each with at least one value

  // Both come from survey_input.
  Survey survey;
  bool secret_only_to_users = false;  // only the sidecars of apps that use the Secret get it

  bool selects(const std::string& container) const {
    return containers.empty() || containers.contains(container);
  }
};

std::string default_image();
// Whether the image is of release 0.1.0 or 0.2.0, which refuse the flags that inject writes.
bool is_earlier_image(std::string_view image);

// Each returns the value of --image or --pull-secret if it is valid, and else throws InputError.
std::string checked_image(const std::string& text);
std::string checked_pull_secret(const std::string& text);

// Adds each KEY=VALUE of --set to the options. listen, mode and app.process affect the rest of the pod, so
// they act as --port, --observe and --process. Throws InputError, which never repeats a value.
void add_overrides(InjectOptions& options, const std::vector<std::string>& assignments);

// Fills in `survey` and `secret_only_to_users`, which depend on all the files together. Throws InputError.
void survey_input(InjectOptions& options, const std::vector<const yaml::File*>& yaml_files);

}  // namespace stillalive::manifest

#pragma once

#include <set>

#include "manifest/workload.hpp"

namespace stillalive::manifest {

// A label of a namespace or pod: "true", "observe" or "false". An annotation of the pod may say "false" too.
constexpr std::string_view inject_label = "stillalive/inject";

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
  // Those that are empty change nothing in a sidecar that is already there.
  std::string image;
  std::string process;
  std::string secret_name, secret_key;
  bool add_liveness = false;
  bool shed = false;
  std::string pull_secret;
  std::map<std::string, std::vector<std::string>> settings;  // by key; see add_overrides

  bool selects(const std::string& container) const {
    return containers.empty() || containers.contains(container);
  }
};

struct Note {
  uint32_t line;
  std::string text;
};

struct Injection {
  std::vector<Value> services;  // to go beside the workload
  std::vector<Note> notes;      // what was left unchanged, or goes beyond the obvious
};

// Adds, updates or removes the sidecars of one workload. Throws InputError.
Injection inject(const yaml::Source& source, Workload& workload, const InjectOptions& options);

}  // namespace stillalive::manifest

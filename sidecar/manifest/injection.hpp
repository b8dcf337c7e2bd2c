#pragma once

#include <set>

#include "manifest/workload.hpp"

namespace stillalive::manifest {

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

#pragma once

#include <optional>

#include "manifest/value.hpp"

namespace stillalive::manifest {

// What a manifest tells of how a stillalive container will run.
struct Sidecar {
  const Value* container = nullptr;
  // By key, from its flags and variables, with each $(NAME) expanded as the kubelet would.
  std::map<std::string, std::vector<std::string>> settings;
  bool partial = false;         // a file, a Secret or a ConfigMap may add to them
  std::optional<int64_t> port;  // nothing if only those could tell
  std::string problem;          // why it would refuse to start

  std::string setting(const std::string& key) const;
};

// Nothing if this is some other container.
std::optional<Sidecar> read_sidecar(const Value& container);

int64_t default_port();

}  // namespace stillalive::manifest

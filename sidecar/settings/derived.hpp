#pragma once

// The settings that follow from the author's probes. inject, the policy and the kustomize component only pass
// the probes on.

#include "settings/given.hpp"
#include "settings/settings.hpp"

namespace stillalive {

constexpr size_t largest_probe = 65536;

struct Derived {
  GivenSettings settings;
  std::vector<std::string> warnings;
};

// The settings that follow from the probes and are not in `given`, adjusted so as not to conflict with it.
// `read` is `given`, parsed and with the defaults filled in. Throws InputError.
Derived derive_settings(const GivenSettings& given, const Settings& read);

// The readers of probes.* for the table of settings.
std::string read_probe_setting(std::string& field, std::string_view json);
std::string read_container_port(std::vector<std::string>& field, std::string_view text);

}  // namespace stillalive

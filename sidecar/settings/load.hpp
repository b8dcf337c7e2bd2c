#pragma once

#include <map>
#include <string>
#include <vector>

#include "settings/given.hpp"
#include "settings/settings.hpp"

namespace stillalive {

constexpr size_t largest_config = 65536;

// Everything that the user gave, not yet parsed. A reload replaces `file_text` and loads again.
struct SettingsInput {
  std::string file_name;
  std::string file_text;
  std::map<std::string, std::string> variables;
  std::map<std::string, std::vector<std::string>> flags;
  std::string annotations_text;
  // The last annotations_text that had no problem. Its settings stay in force while the present one has any.
  std::string good_annotations_text;
};

// In order of precedence: annotations, flags, variables, the file, what follows from the probes, the
// defaults. These three throw InputError, though never for a bad annotation.
Settings load_settings(const SettingsInput& input);
HostPort load_listen_address(const SettingsInput& input);
std::string load_annotations_file(const SettingsInput& input);  // its path; empty if not set

// As load_settings, but a bad database URL only sets `database_problem`. The URL comes from the app's own
// Secret, and must not keep the pod from starting.
Settings load_settings_to_run(const SettingsInput& input);

// Counts the ports of `settings.database`, which must be set, among the dependency ports.
void add_database_ports(Settings& settings);

// What follows from the probes in `input`. Throws InputError.
GivenSettings load_derived(const SettingsInput& input);

// One setting alone, without the checks between settings. Throws InputError.
Settings load_setting(const std::string& key, const Given& given);

}  // namespace stillalive

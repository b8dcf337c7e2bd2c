#pragma once

#include <map>
#include <string>
#include <vector>

#include "settings/given.hpp"
#include "settings/settings.hpp"

namespace stillalive {

constexpr size_t largest_config = 65536;

// Everything that the user gave, not yet parsed. A reload replaces `file_text` and loads again.
struct Sources {
  std::string file_name;
  std::string file_text;
  std::map<std::string, std::string> variables;
  std::map<std::string, std::vector<std::string>> flags;
};

// Flags beat variables, which beat the file. Both throw InputError.
Settings load_settings(const Sources& sources);
HostPort load_listen_address(const Sources& sources);

// The same, but a database that cannot be checked only sets `database_problem`. Its URL is the app's own
// Secret, and must not keep the pod from starting.
Settings load_settings_to_run(const Sources& sources);

// One setting alone, without the checks between settings. Throws InputError.
Settings load_setting(const std::string& key, const Given& given);

}  // namespace stillalive

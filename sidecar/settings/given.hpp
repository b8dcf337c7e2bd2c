#pragma once

#include <map>
#include <string>
#include <vector>

namespace stillalive {

// A setting as the user wrote it.
struct Given {
  std::string place;  // "stillalive.yaml:7:3", a flag or a variable
  std::vector<std::string> values;
};

using GivenSettings = std::map<std::string, Given, std::less<>>;

// Throws InputError.
GivenSettings read_config_file(const std::string& name, const std::string& text);

}  // namespace stillalive

#pragma once

#include <map>
#include <string>
#include <vector>

namespace stillalive {

// A setting as the user wrote it.
struct Given {
  std::string place;  // for errors: "stillalive.yaml:7:3", a flag, a variable or an annotation
  std::vector<std::string> values;
};

using GivenSettings = std::map<std::string, Given, std::less<>>;

// Throws InputError.
GivenSettings read_config_file(const std::string& name, const std::string& text);

}  // namespace stillalive

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stillalive {

struct Option {
  std::string name;   // "--image"
  std::string value;  // "NAME", or empty for a switch
  std::string help;
  bool repeatable = false;
  bool value_optional = false;  // given without a value, it means "true"
  std::string short_name;       // "-n", or empty
};

struct Arguments {
  std::map<std::string, std::vector<std::string>> options;  // by name; a switch has no values
  std::vector<std::string> operands;

  bool has(const std::string& name) const { return options.contains(name); }
  std::optional<std::string> value(const std::string& name) const {
    const auto found = options.find(name);
    if (found == options.end() || found->second.empty()) return std::nullopt;
    return found->second.back();
  }
};

// The parser, --help, the man page and the completions are all built from this.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::string operand;  // "FILE", or "a|b" for a choice; empty if it takes none
  bool many_operands = false;
  int (*run)(const Arguments&) = nullptr;  // returns the exit status, or throws InputError
};

// Each is defined in the file of its name.
Command run_command();
Command check_config_command();
Command status_command();
Command probe_command();

}  // namespace stillalive

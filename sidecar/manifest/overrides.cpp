#include "manifest/overrides.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/writer.hpp"
#include "settings/given.hpp"
#include "settings/load.hpp"
#include "settings/table.hpp"
#include "yaml/source.hpp"

namespace stillalive::manifest {
namespace {

void require(bool holds, std::string_view problem) {
  if (!holds) throw InputError(fmt::format("--set: {}", problem));
}

// Reads KEY=VALUE as a config file of one line, so that both give the same errors.
void add_assignment(GivenSettings& all, std::string_view assignment) {
  require(assignment.find('=') != assignment.npos, "write KEY=VALUE, such as liveness.hung_after=1m");
  GivenSettings given;
  try {
    const std::string text = yaml::decode("--set", "# " + std::string(assignment)).text.substr(2);
    std::string_view value = text;
    const auto key = trim(take_until(value, '='));
    Value file;
    file.set(key, trim(value).empty() ? Value() : Value::string(value));
    given = read_config_file("--set", write_flow(file, {.json = true}));
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    require(false, message.substr(message.find(": ") + 2));  // without its line and column
  }
  require(!given.empty(), "a section, not a key; write KEY=VALUE, such as liveness.hung_after=1m");
  const auto& [key, one] = *given.begin();
  require(!all.contains(key) || find_setting(key)->shape != Setting::Shape::single,
          fmt::format("repeated key \"{}\"; write it once", key));
  all[key].place = "--set";
  for (const auto& value : one.values) all[key].values.push_back(value);
}

}  // namespace

void add_overrides(InjectOptions& options, const std::vector<std::string>& assignments) {
  GivenSettings all;
  for (const auto& assignment : assignments) add_assignment(all, assignment);
  for (const auto& [key, given] : all) {
    const Settings read = load_setting(key, given);
    const auto instead_of = [&name = key](bool is_given, std::string_view option) {
      require(!is_given, fmt::format("{} and {} set the same thing; write one", name, option));
    };
    if (key == "listen") {
      instead_of(options.port.has_value(), "--port");
      require(read.listen.host.empty() && read.listen.port >= 1024,
              "listen: the kubelet probes an unprivileged sidecar at the pod's address; write :PORT, from "
              "1024 up");
      options.port = read.listen.port;
    } else if (key == "mode") {
      instead_of(options.observe, "--observe");
      options.observe = read.observe_only;
    } else {
      if (key == "database.url") instead_of(!options.secret_name.empty(), "--database-secret");
      if (key == "readiness.peers") instead_of(options.peers, "--peers");
      if (key == "app.process") {
        instead_of(!options.process.empty(), "--process");
        options.process = read.app_process;
      }
      options.settings[key] = given.values;
    }
  }
}

}  // namespace stillalive::manifest

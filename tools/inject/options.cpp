#include "inject/options.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "edit/writer.hpp"
#include "manifest/long_lists.hpp"
#include "settings/given.hpp"
#include "settings/load.hpp"
#include "settings/table.hpp"
#include "yaml/file.hpp"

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

std::string default_image() { return fmt::format("stillalive:{}", version()); }

bool is_earlier_image(std::string_view image) {
  image = take_until(image, '@');
  return image.ends_with("stillalive:0.1.0") || image.ends_with("stillalive:0.2.0");
}

std::string checked_image(const std::string& text) {
  if (text.empty() || !is_made_of(text, "._-/:@[]+"))
    throw InputError("--image: not an image; write one such as registry.example/" + default_image());
  if (is_earlier_image(text)) {
    throw InputError(
        fmt::format("--image: releases 0.1.0 and 0.2.0 refuse the flags that are now written; name a later "
                    "image, such as {}",
                    default_image()));
  }
  return text;
}

std::string checked_pull_secret(const std::string& text) {
  if (!text.empty() && text.size() <= 253 && is_made_of(text, ".-") && lower(text) == text) return text;
  throw InputError(
      "--pull-secret: not a Secret's name; write up to 253 small letters, digits, dots and hyphens");
}

void survey_input(InjectOptions& options, const std::vector<const yaml::File*>& yaml_files) {
  if (options.remove) return;
  for (const auto* yaml_file : yaml_files) options.survey.add(*yaml_file);
  if (options.secret_name.empty()) return;
  size_t workloads = 0;
  bool is_used = false;
  for (const auto* yaml_file : yaml_files) {
    for_each_object(*yaml_file, [&](Value& object) {
      const auto workload = as_workload(*yaml_file, object);
      if (!workload) return;
      ++workloads;
      for (const auto* list : {"initContainers", "containers"}) {
        for (const Value& container : workload->spec()[list].items()) {
          is_used |= options.selects(container["name"].text) &&
                     (container["livenessProbe"] || container["readinessProbe"]) &&
                     uses_secret(container, workload->spec(), options.secret_name);
        }
      }
    });
  }
  // Otherwise an app that does not use the database would not be restarted during a database outage.
  options.secret_only_to_users = workloads > 1 && is_used;
  if (workloads > 1 && !is_used && options.containers.empty()) {
    throw InputError(fmt::format(
        "--database-secret: no probed container of the {} workloads uses the Secret {}; name those that need "
        "the database with --container",
        workloads, options.secret_name));
  }
}

void add_overrides(InjectOptions& options, const std::vector<std::string>& assignments) {
  GivenSettings all;
  for (const auto& assignment : assignments) add_assignment(all, assignment);
  for (auto& [key, given] : all) {
    const Settings read = load_setting(key, given);
    // KEY= needs an empty flag, or the sidecar would derive a value.
    if (given.values.empty()) given.values.emplace_back();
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
      if (read.bypass) options.settings[key] = given.values;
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

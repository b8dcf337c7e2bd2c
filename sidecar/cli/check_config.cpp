#include <yaml-cpp/emitter.h>
#include <yaml-cpp/stlemitter.h>

#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/settings_input.hpp"
#include "daemon/worker.hpp"
#include "settings/table.hpp"

namespace stillalive {
namespace {

void emit_value(YAML::Emitter& yaml, const Setting& setting, const std::vector<std::string>& values) {
  if (setting.shape != Setting::Shape::single) {
    yaml << YAML::Flow << values;
  } else if (values.empty()) {
    yaml << YAML::Null;
  } else {
    // Unquoted, free text could be read as a number or a boolean.
    if (setting.value_name == "TEXT" || setting.key == "listen") yaml << YAML::DoubleQuoted;
    yaml << values.front();
  }
}

int check_config(const Arguments& arguments) {
  const Settings settings = load_settings(gather_settings_input(arguments));
  load_libraries(settings);
  if (settings.database && !settings.database->caveat.empty())
    fmt::print(stderr, "warning: database: {}\n", settings.database->caveat);
  for (const auto* warnings : {&settings.warnings, &settings.annotation_problems}) {
    for (const auto& warning : *warnings) fmt::print(stderr, "warning: {}\n", warning);
  }
  YAML::Emitter yaml;
  yaml << YAML::BeginMap;
  std::string_view open_section;
  for (const Setting& setting : settings_table()) {
    std::string_view name = setting.key;
    const auto section = name.find('.') == name.npos ? "" : take_until(name, '.');
    if (section != open_section && !open_section.empty()) yaml << YAML::EndMap;
    if (section != open_section && !section.empty()) yaml << std::string(section) << YAML::BeginMap;
    open_section = section;
    yaml << std::string(name);
    emit_value(yaml, setting, settings.shown.find(setting.key)->second);
  }
  if (!open_section.empty()) yaml << YAML::EndMap;
  yaml << YAML::EndMap;
  fmt::print("{}\n", yaml.c_str());
  return 0;
}

}  // namespace

Command check_config_command() {
  return {.name = "check-config",
          .summary = "Print the settings as they take effect, with secrets masked.",
          .options = settings_options(),
          .run = check_config};
}

}  // namespace stillalive

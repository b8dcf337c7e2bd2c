#include "manifest/sidecar.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "edit/writer.hpp"
#include "settings/annotations.hpp"
#include "settings/load.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

// Nothing for a variable whose value the manifest does not hold.
using Variables = std::map<std::string, std::optional<std::string>, std::less<>>;

constexpr size_t longest_expansion = 65536;

// Expands $(NAME) and $$ as the kubelet does. Nothing if a value is not known, or the result is too long.
std::optional<std::string> expand(std::string_view text, const Variables& variables) {
  std::string result;
  while (!text.empty()) {
    const size_t close = text.starts_with("$(") ? text.substr(0, 256).find(')') : text.npos;
    const auto found = close == text.npos ? variables.end() : variables.find(text.substr(2, close - 2));
    if (found == variables.end()) {
      result += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
      continue;
    }
    if (!found->second || result.size() > longest_expansion) return std::nullopt;
    result += *found->second;
    text.remove_prefix(close + 1);
  }
  return result;
}

Variables read_variables(const Value& container, const Value* pod) {
  Variables variables;
  for (const Value& variable : container["env"].items()) {
    auto value = variable["valueFrom"] ? std::nullopt : expand(variable["value"].text, variables);
    const std::string_view field = variable["valueFrom"]["fieldRef"]["fieldPath"].text;
    if (field.ends_with("IP")) value = example_pod_ip;
    constexpr std::string_view opening = "metadata.annotations['";
    if (pod != nullptr && field.starts_with(opening) && field.ends_with("']")) {
      const auto name = field.substr(opening.size(), field.size() - opening.size() - 2);
      value = (*pod)["metadata"]["annotations"][name].text;
    }
    variables[variable["name"].text] = value;
  }
  return variables;
}

// The words after the program's name, if the program is stillalive.
std::optional<std::vector<std::string>> command_line(const Value& container) {
  std::vector<std::string> words;
  for (const auto* list : {"command", "args"}) {
    for (const Value& word : container[list].items()) words.push_back(word.text);
  }
  const bool has_command = !container["command"].items().empty();
  std::string_view program = has_command ? words.front() : container["image"].text;
  program.remove_prefix(program.rfind('/') + 1);
  const bool named = program.substr(0, program.find_first_of(":@")) == "stillalive";
  if (has_command) words.erase(words.begin());
  const bool has_url = std::ranges::any_of(
      words, [](const auto& word) { return word.starts_with("--app.url") || word.starts_with("--probes."); });
  if (words.empty() ? named : words.front() == "run" && (named || has_url)) return words;
  return named && words.front().starts_with("--") ? std::optional(words) : std::nullopt;
}

void add(Sidecar& sidecar, const Setting& setting, const std::optional<std::string>& value) {
  const std::string key(setting.key);
  sidecar.settings[key].push_back(value.value_or(""));
  sidecar.partial |= !value && !is_about_database(key);
}

void add_flags(Sidecar& sidecar, const std::vector<std::string>& words, const Variables& variables) {
  Sidecar flags;
  const auto table = settings_table();
  for (size_t i = 1; i < words.size(); ++i) {
    std::string_view value = words[i];
    const auto flag = take_until(value, '=');
    if (flag == words[i])
      value = i + 1 < words.size() && !words[i + 1].starts_with("--") ? words[++i] : std::string_view("true");
    const auto setting = std::ranges::find(table, flag, &Setting::flag);
    if (setting != table.end()) {
      add(flags, *setting, expand(value, variables));
    } else if (flag == "--config" || flag.starts_with("$(")) {
      flags.partial = true;
    } else if (flag != "--record") {
      sidecar.problem =
          flag.starts_with("--") ? "unknown flag " + printable(flag) : "an argument is not a flag";
    }
  }
  sidecar.partial |= flags.partial;
  for (auto& [key, values] : flags.settings) sidecar.settings[key] = std::move(values);
}

// Runs the sidecar's own checks, but opens no file and loads no libpq. Throws InputError.
void check(Sidecar& sidecar, const Value* pod) {
  const auto has = [&](const std::string& key) { return sidecar.settings.contains(key); };
  const bool has_database = has("database.url") || has("database.url_file");
  if (has("database.url") && !sidecar.setting("database.url_file").empty())
    throw InputError("database.url and database.url_file are both set; write only one");
  SettingsInput input;
  for (const auto& [key, values] : sidecar.settings) {
    const Setting& setting = *find_setting(key);
    if (!sidecar.partial && !(has_database && is_about_database(key))) {
      input.flags[setting.flag()] = values;
    } else if (setting.shape == Setting::Shape::single && key != "database.url" && !values.back().empty()) {
      try {
        Settings ignored;
        setting.read(ignored, values.back());
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", key, error.what()));
      }
    }
  }
  if (sidecar.partial) return;
  const Settings settings = load_settings(input);
  if (has("readiness.budget") || has("probes.readiness")) sidecar.budget = settings.limits.budget;
  if (has("liveness.injected_window") || settings.limits.window)
    sidecar.injected_window = settings.limits.injected_window;
  sidecar.warnings = settings.warnings;
  if (pod != nullptr) input.annotations_text = annotations_text(*pod);
  if (read_annotations(input.annotations_text).settings.empty()) return;
  // A placeholder database, so that an annotation may tune a setting that needs one.
  if (has_database) input.flags["--database.url-file"] = {"/dev/null"};
  sidecar.annotation_problems = load_settings_to_run(input).annotation_problems;
}

}  // namespace

std::string Sidecar::setting(const std::string& key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second.back();
}

int64_t Sidecar::written_budget() const {
  const std::string text = setting("readiness.budget");
  return text.empty() ? 0 : std::chrono::ceil<std::chrono::seconds>(parse_duration(trim(text))).count();
}

std::optional<Sidecar> read_sidecar(const Value& container, const Value* pod) {
  const auto words = command_line(container);
  if (!words) return std::nullopt;
  const Variables variables = read_variables(container, pod);
  Sidecar sidecar{
      .container = &container,
      .partial = !container["envFrom"].items().empty() || variables.contains("STILLALIVE_CONFIG")};
  for (const Setting& setting : settings_table()) {
    const auto found = variables.find(setting.variable());
    if (found == variables.end() || found->second == "") continue;
    if (setting.shape != Setting::Shape::headers || !found->second) {
      add(sidecar, setting, found->second);
      continue;
    }
    for (std::string_view lines = *found->second; !lines.empty();)
      add(sidecar, setting, std::string(trim(take_until(lines, '\n'))));
  }
  add_flags(sidecar, *words, variables);
  if (!words->empty() && words->front() != "run") sidecar.problem = "its arguments do not begin with run";

  const std::string listen = sidecar.setting("listen");
  sidecar.port = parse_number<uint16_t>(listen.substr(listen.rfind(':') + 1));
  if (listen.empty() && !sidecar.partial) sidecar.port = default_port();
  try {
    check(sidecar, pod);
  } catch (const InputError& error) {
    if (sidecar.problem.empty()) sidecar.problem = error.what();
  }
  return sidecar;
}

std::string annotations_text(const Value& pod) {
  std::string text;
  for (const Value& each : pod["metadata"]["annotations"].children) {
    if (!each.key.starts_with(annotation_prefix)) continue;
    text += fmt::format("{}={}\n", printable(each.key), write_flow(Value::string(each.text), {.json = true}));
  }
  return text;
}

GivenSettings derived_settings(const Value& container) try {
  SettingsInput input;
  const Sidecar sidecar = settings_of(container);
  for (const auto& [key, values] : sidecar.settings) input.flags[find_setting(key)->flag()] = values;
  return load_derived(input);
} catch (const InputError&) {
  return {};
}

bool is_about_database(std::string_view key) {
  return key.find("database") != key.npos || key == "liveness.unready_after";
}

bool is_off(std::string_view value) { return lower(trim(value)) == "off" || trim(value) == "false"; }

int64_t default_port() { return parse_host_port(find_setting("listen")->default_text).port; }

}  // namespace stillalive::manifest

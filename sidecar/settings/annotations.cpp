#include "settings/annotations.hpp"

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/load.hpp"
#include "settings/table.hpp"

namespace stillalive {
namespace {

constexpr size_t most_problems = 10, longest_shown = 60;

// The sidecar ignores these. They are for inject, lint, the policy and the kustomize component.
constexpr std::array<std::string_view, 6> tool_annotations{"inject",  "injected",    "app",
                                                           "sidecar", "lint-ignore", "peers-of"};

// Whoever may annotate a pod must not be able to aim its sidecar at an address, a file or a process.
bool is_tunable(const Setting& setting) {
  constexpr std::array<std::string_view, 4> kinds{"DURATION", "COUNT", "PORTS", "LEVEL"};
  return std::ranges::count(kinds, setting.value_name) > 0;
}

// The value is quoted as by Go. Only the escapes for white space are decoded, since no valid value holds
// another.
std::string unquote(std::string_view quoted) {
  if (quoted.size() < 2 || !quoted.starts_with('"') || !quoted.ends_with('"'))
    throw InputError("its value is not in quotes, as a downwardAPI volume writes it");
  quoted = quoted.substr(1, quoted.size() - 2);
  std::string text;
  for (size_t at = 0; at < quoted.size(); ++at) {
    const auto pair = quoted.substr(at, 2);
    const bool is_space = pair == "\\n" || pair == "\\r" || pair == "\\t";
    text += is_space ? ' ' : pair.front();
    if (is_space || pair == "\\\\") ++at;
  }
  return std::string(trim(text));
}

std::string explain_unknown_annotation(std::string_view key) {
  std::vector<std::string> known{"hold", "mode", "inject"};
  for (const Setting& setting : settings_table()) {
    if (!is_tunable(setting)) continue;
    if (setting.key.ends_with(fmt::format(".{}", key))) key = setting.key;  // its section was left out
    known.emplace_back(setting.key);
  }
  const auto meant = closest(key, known);
  return meant ? fmt::format("unknown annotation; did you mean {}{}?", annotation_prefix, *meant)
               : "unknown annotation; write hold, mode, or a key that `stillalive run --help` lists";
}

// Throws InputError.
void add_annotation(Annotations& annotations, std::string_view name, std::string_view quoted) {
  const std::string key(name.substr(annotation_prefix.size()));
  if (std::ranges::count(tool_annotations, key) > 0) return;
  std::string place = printable(name, longest_shown);
  try {
    const Setting* setting = find_setting(key);
    if (key != "hold" && key != "mode") {
      if (setting == nullptr) throw InputError(explain_unknown_annotation(key));
      if (!is_tunable(*setting))
        throw InputError("an annotation can set only a duration, a number, ports or log.level; use --set");
    }
    const std::string value = unquote(quoted);
    place += "=" + printable(value, longest_shown);
    if (value.empty()) throw InputError("no value; write one, or remove the annotation");
    if (key == "hold") {
      annotations.hold = parse_duration(value);
      annotations.hold_text = value;
    } else if (key == "mode") {
      // The probes are wired for one mode, so no annotation can move a pod to observe, or out of it.
      if (lower(value) != "bypass" && lower(value) != "enforce") throw InputError("write bypass or enforce");
      annotations.mode = lower(value);
    } else {
      annotations.settings[key] = {place, {value}};
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place, error.what()));
  }
  if (const auto added = annotations.settings.find(key); added != annotations.settings.end())
    load_setting(key, added->second);
}

}  // namespace

Annotations read_annotations(std::string_view text) {
  Annotations annotations;
  if (text.size() > largest_annotations) {
    annotations.problems.emplace_back(
        "annotations: the file is over 1 MiB; make the pod's annotations smaller");
    text = text.substr(0, text.rfind('\n', largest_annotations) + 1);
  }
  while (!text.empty()) {
    std::string_view line = trim(take_until(text, '\n'));
    if (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
    if (!line.starts_with(annotation_prefix)) continue;
    const auto name = take_until(line, '=');
    try {
      add_annotation(annotations, name, line);
    } catch (const InputError& error) {
      if (name.substr(annotation_prefix.size()) == "hold") annotations.has_bad_hold = true;
      if (annotations.problems.size() < most_problems) annotations.problems.emplace_back(error.what());
    }
  }
  return annotations;
}

std::string read_annotations_file(const std::string& path) {
  return path.empty() ? "" : read_start(path, largest_annotations + 1).value_or("");
}

}  // namespace stillalive

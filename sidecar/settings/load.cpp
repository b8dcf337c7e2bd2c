#include "settings/load.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/annotations.hpp"
#include "settings/derived.hpp"
#include "settings/given.hpp"
#include "settings/table.hpp"

namespace stillalive {
namespace {

constexpr size_t longest_value = 8192;
constexpr size_t most_items = 64;

std::vector<std::string> split(const std::vector<std::string>& values, char separator) {
  std::vector<std::string> items;
  for (std::string_view rest : values) {
    while (!rest.empty()) items.emplace_back(trim(take_until(rest, separator)));
  }
  return items;
}

// Kubernetes gives every container variables such as NAME_PORT for each Service. Those of a Service whose
// name starts with stillalive are not misspelt settings.
bool is_service_link(std::string_view name) {
  return name.ends_with("_PORT") || name.ends_with("_SERVICE_HOST") || name.find("_PORT_") != name.npos;
}

void add_variables(const SettingsInput& input, GivenSettings& given) {
  if (input.variables.empty()) return;
  constexpr size_t prefix = std::string_view("STILLALIVE_").size();
  std::vector<std::string> known;
  for (const Setting& setting : settings_table()) {
    known.push_back(setting.variable().substr(prefix));
    const auto found = input.variables.find(setting.variable());
    if (found == input.variables.end() || found->second.empty()) continue;
    const std::vector<std::string> values{found->second};
    given[std::string(setting.key)] = {
        found->first, setting.shape == Setting::Shape::headers ? split(values, '\n') : values};
  }
  for (const auto& [name, value] : input.variables) {
    if (name.size() < prefix + 6 || is_service_link(name)) continue;
    if (std::ranges::count(known, name.substr(prefix)) > 0) continue;
    const auto meant = closest(name.substr(prefix), known);
    if (meant) {
      throw InputError(
          fmt::format("{}: unknown variable; did you mean STILLALIVE_{}?", printable(name), *meant));
    }
  }
}

GivenSettings gather(const SettingsInput& input) {
  GivenSettings given = read_config_file(input.file_name, input.file_text);
  add_variables(input, given);
  for (const Setting& setting : settings_table()) {
    const auto found = input.flags.find(setting.flag());
    if (found != input.flags.end()) given[std::string(setting.key)] = {found->first, found->second};
  }
  return given;
}

void apply(const Setting& setting, const GivenSettings& all, Settings& settings) {
  const auto found = all.find(setting.key);
  const Given given =
      found != all.end() ? found->second : Given{"default", {std::string(setting.default_text)}};
  const bool is_list = setting.shape == Setting::Shape::list;
  auto& shown = settings.shown[std::string(setting.key)];
  shown.clear();
  try {
    const auto values = is_list ? split(given.values, ',') : given.values;
    if (values.size() > most_items)
      throw InputError(fmt::format("too many items; write at most {}", most_items));
    for (const auto& value : values) {
      const size_t longest = setting.value_name == "JSON" ? largest_probe : longest_value;
      if (value.size() > longest) throw InputError(fmt::format("too long; write at most {} bytes", longest));
      if (value.find("\xC2\xA0") != std::string::npos)
        throw InputError("holds a no-break space; write an ordinary one");
      if (is_list && (value == "none" || value == "off")) continue;
      if (value.empty() && (is_list || setting.default_text.empty())) continue;
      shown.push_back(setting.read(settings, setting.shape == Setting::Shape::headers ? value : trim(value)));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}: {}", given.place, setting.key, error.what()));
  }
}

// The place of the first of `keys` that is given. An annotation goes first, since it is the latest change.
std::optional<std::string> place_of(std::initializer_list<std::string_view> keys,
                                    const GivenSettings& given) {
  std::optional<std::string> first;
  for (const auto key : keys) {
    const auto found = given.find(key);
    if (found == given.end()) continue;
    if (found->second.place.starts_with(annotation_prefix)) return found->second.place;
    if (!first) first = found->second.place;
  }
  return first;
}

void check_together(const Settings& s, const GivenSettings& given, const std::string& file) {
  const auto require = [&](bool holds, std::initializer_list<std::string_view> keys,
                           const std::string& problem) {
    if (holds) return;
    if (const auto place = place_of(keys, given)) throw InputError(fmt::format("{}: {}", *place, problem));
    throw InputError(file.empty() ? problem : fmt::format("{}:1: {}", printable(file), problem));
  };
  const Limits& limits = s.limits;
  require(
      limits.stuck_after >= limits.hung_after, {"liveness.stuck_after", "liveness.hung_after"},
      fmt::format("liveness.stuck_after ({}) is shorter than liveness.hung_after ({}); write a stuck_after "
                  "at least as long as hung_after",
                  write_duration(limits.stuck_after), write_duration(limits.hung_after)));
  require(limits.budget < limits.hung_after, {"readiness.budget", "liveness.hung_after"},
          fmt::format(
              "readiness.budget ({}) is not shorter than liveness.hung_after ({}); write a shorter budget",
              write_duration(limits.budget), write_duration(limits.hung_after)));
  require(s.slots_url.has_value() != s.slots_metric.empty(), {"liveness.slots_url", "liveness.slots_metric"},
          "liveness.slots_url and liveness.slots_metric go together; write both");
  const auto needs = [&](bool used, std::string_view key, bool present, std::string_view what) {
    require(!used || present, {key}, fmt::format("{} has no effect on its own; write {} too", key, what));
  };
  const bool has_database = s.database || !s.database_problem.empty();
  constexpr std::string_view database = "database.url or database.url_file";
  needs(limits.unready_after.has_value(), "liveness.unready_after", has_database, database);
  needs(limits.on_database_outage != OutagePolicy::follow_app, "readiness.on_database_outage", has_database,
        database);
  needs(s.database_writable, "database.writable", has_database, database);
  needs(!s.liveness_headers.empty(), "liveness.headers", s.liveness_url.has_value(), "liveness.url");
  needs(limits.max_lag.has_value(), "readiness.max_lag", s.lag_interval.has_value(),
        "a lag.interval that is not off");
  require(
      s.app_url.has_value(), {"app.url"},
      "app.url is required; write --app.url=http://127.0.0.1:3000/health, or url: under app: in the file");
  require(s.app_url->server.port != s.listen.port, {"listen", "app.url"},
          "app.url names the sidecar's own port; write the app's port there, or another in listen");
}

bool needs_database(const Settings& settings) {
  return settings.limits.unready_after || settings.limits.on_database_outage != OutagePolicy::follow_app ||
         settings.database_writable;
}

bool may_be_connection_string(std::string_view path) { return path.find_first_of("=@:") != path.npos; }

void read_database_file(Settings& settings, const std::string& place) {
  const std::string& path = settings.database_url_file;
  std::optional<std::string> text;
  try {
    text = read_input(path, longest_value);
    settings.database = parse_database_url(*text);
  } catch (const InputError& error) {
    const bool may_be_secret = !text && may_be_connection_string(path);
    if (may_be_secret) settings.shown["database.url_file"] = {"***"};
    const char* problem =
        may_be_secret ? "no such file can be read; write a connection string as database.url" : error.what();
    settings.database_problem = fmt::format("{}: database.url_file: {}", place, problem);
  }
}

void load_database(const SettingsInput& input, const GivenSettings& given, Settings& settings) {
  const Setting& url = *find_setting("database.url");
  try {
    apply(url, given, settings);
  } catch (const InputError& error) {
    settings.database_problem = error.what();
  }
  const bool has_url = settings.database || !settings.database_problem.empty();
  if (!settings.database_url_file.empty()) {
    const std::string& place = given.at("database.url_file").place;
    if (has_url)
      throw InputError(place + ": database.url and database.url_file are both set; write only one");
    read_database_file(settings, place);
  } else if (!has_url && needs_database(settings)) {
    // An empty Secret turns the check off; it must not keep the pod from starting.
    const auto place = place_of({url.key}, given);
    if (place || input.variables.contains(url.variable())) {
      settings.database_problem =
          place.value_or(url.variable()) + ": database.url is empty; write a connection string";
    }
  }
  if (settings.database) add_database_ports(settings);
}

// All but database.url, whose errors do not stop the sidecar.
Settings apply_all(const GivenSettings& given) {
  Settings settings;
  for (const Setting& setting : settings_table()) {
    if (setting.key != "database.url") apply(setting, given, settings);
  }
  return settings;
}

// `tuned` are the settings that annotations give.
Settings load_with(const SettingsInput& input, GivenSettings given, const GivenSettings& tuned) {
  for (const auto& [key, one] : tuned) given[key] = one;
  Settings settings = apply_all(given);
  Derived derived = derive_settings(given, settings);
  for (const auto& [key, one] : derived.settings) apply(*find_setting(key), derived.settings, settings);
  given.merge(derived.settings);
  settings.warnings = std::move(derived.warnings);
  for (const auto& [key, one] : tuned) {
    const std::string values = fmt::format("{}", fmt::join(settings.shown[key], ","));
    settings.tuned.push_back(fmt::format("{}={}", key, values.empty() ? "none" : values));
  }
  load_database(input, given, settings);
  if (!given.contains("lag.interval") && (settings.limits.max_lag || settings.lag_url))
    apply(*find_setting("lag.interval"), {{"lag.interval", {"default", {"500ms"}}}}, settings);
  check_together(settings, given, input.file_name);
  settings.limits.has_kubelet = settings.has_liveness_probe || settings.has_readiness_probe;
  settings.limits.can_restart = settings.has_liveness_probe || !settings.has_readiness_probe;
  settings.limits.any_answer_passes = !given.contains("liveness.give_up_after") && !settings.liveness_url;
  // Peers only decide whether a busy pod drains. With max_wait, being busy does not drain it.
  settings.limits.has_peers = settings.peers && !settings.limits.max_wait;
  settings.limits.health_period = settings.app_interval;
  settings.limits.has_liveness_url = settings.liveness_url.has_value();
  settings.limits.liveness_period =
      std::min(settings.limits.liveness_interval.value_or(settings.app_interval),
               settings.shares_requests() ? settings.app_interval : longest_duration);
  return settings;
}

}  // namespace

Settings load_settings_to_run(const SettingsInput& input) {
  const GivenSettings given = gather(input);
  Settings settings = load_with(input, given, {});
  Annotations annotations = read_annotations(input.annotations_text);
  if (annotations.mode == "enforce" && settings.observe_only)
    annotations.problems.emplace_back(
        "stillalive/mode=enforce: no probe asks this sidecar; inject without --observe");
  // Returns the error if `tuned` cannot be applied, and then leaves `settings` as it is.
  const auto tune = [&](const GivenSettings& tuned) -> std::string {
    try {
      if (!tuned.empty()) settings = load_with(input, given, tuned);
      return "";
    } catch (const InputError& error) {
      return error.what();
    }
  };
  if (annotations.problems.empty()) {
    if (auto problem = tune(annotations.settings); !problem.empty())
      annotations.problems.push_back(std::move(problem));
  }
  if (!annotations.problems.empty()) tune(read_annotations(input.good_annotations_text).settings);

  settings.hold = annotations.hold;
  settings.hold_text = annotations.hold_text;
  settings.has_bad_hold = annotations.has_bad_hold;
  settings.annotation_problems = annotations.problems;
  if (annotations.mode == "bypass" && !settings.observe_only) {
    settings.bypass = true;
    settings.shown["mode"] = {"bypass"};
  }
  return settings;
}

Settings load_settings(const SettingsInput& input) {
  Settings settings = load_settings_to_run(input);
  if (!settings.database_problem.empty()) throw InputError(settings.database_problem);
  return settings;
}

void add_database_ports(Settings& settings) {
  for (const uint16_t port : settings.database->ports) {
    if (std::ranges::count(settings.dependency_ports, port) > 0) continue;
    settings.dependency_ports.push_back(port);
    const bool is_safe = port == 5432 || std::ranges::count(settings.database->safe_ports, port) > 0;
    settings.shown["liveness.dependency_ports"].push_back(is_safe ? std::to_string(port) : "***");
  }
}

GivenSettings load_derived(const SettingsInput& input) {
  const GivenSettings given = gather(input);
  return derive_settings(given, apply_all(given)).settings;
}

Settings load_setting(const std::string& key, const Given& given) {
  Settings settings;
  const GivenSettings all{{key, given}};
  apply(*find_setting(key), all, settings);
  if (may_be_connection_string(settings.database_url_file))
    throw InputError(given.place + ": database.url_file holds a connection string; write it as database.url");
  return settings;
}

HostPort load_listen_address(const SettingsInput& input) {
  Settings settings;
  apply(*find_setting("listen"), gather(input), settings);
  return settings.listen;
}

std::string load_annotations_file(const SettingsInput& input) {
  Settings settings;
  apply(*find_setting("annotations"), gather(input), settings);
  return settings.annotations_file;
}

}  // namespace stillalive

#include "manifest/policy.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "manifest/derived.hpp"
#include "manifest/first_release.hpp"
#include "manifest/policy_text.hpp"
#include "manifest/receipt.hpp"
#include "manifest/resources.hpp"
#include "manifest/sidecar.hpp"
#include "manifest/wiring.hpp"
#include "manifest/writer.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

// Settings that one value for all pods cannot serve, and why.
constexpr auto inject_only_settings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"app.url", "comes from each pod's probes"},
    {"liveness.url", "comes from each pod's probes"},
    {"liveness.headers", "comes from each pod's probes"},
    {"app.process", "needs a shared PID namespace, which breaks some images"},
    {"liveness.stacks", "needs a shared PID namespace, which breaks some images"},
    {"database.url", "would give its password to anyone who can label a pod"},
    {"database.url_file", "needs a volume in each pod"},
});

// Each is within what the sidecar and `inject --remove` will read.
constexpr size_t most_route_items = 64, longest_route_text = 8000, longest_receipt = 60000;

// Text, a list or a map of one type. JSON's escapes are CEL's too, and keep it on one line.
std::string cel_literal(const Value& value) { return write_flow(value, {.json = true}); }

// Code, which to_cel leaves as it is.
Value cel_code(std::string_view code) {
  Value value = Value::string(code);
  value.literal = true;
  return value;
}

std::string to_cel(const Value& value, std::string_view separator = ", ") {
  if (value.kind == Kind::scalar) return cel_literal(value);
  std::string text;
  for (const Value& child : value.children) {
    if (!text.empty()) text += separator;
    text +=
        value.kind == Kind::map ? fmt::format("\"{}\": dyn({})", child.key, to_cel(child)) : to_cel(child);
  }
  return value.kind == Kind::map ? "{" + text + "}" : "[" + text + "]";
}

std::string sidecar_in_cel(const std::string& image) {
  Value sidecar = blank_sidecar(cel_code("sidecar.name"), cel_code("sidecar.port"));
  sidecar.set("image", Value::string(image));
  sidecar.set("args", cel_code("variables.arguments[i]"));
  sidecar.set("resources", cel_code("variables.resources"), "securityContext");

  Value special = sidecar, source;
  source.set("value", cel_code("':' + string(sidecar.port)"));
  set_variable(special, "listen", source);
  keep_from_root(special, Value::parse("securityContext: {runAsUser: 0}"));
  const auto special_if = [&](std::string_view key, const std::string& condition) {
    sidecar.set(key, cel_code(fmt::format("{}\n  ? {}\n  : {}", condition, to_cel(special[key]),
                                          to_cel(sidecar[key]))));
  };
  special_if("env", fmt::format("sidecar.port != {}", default_port()));
  special_if("securityContext", "object.spec.?securityContext.runAsUser.orValue(1) == 0");
  return to_cel(sidecar, ",\n ");
}

// Tries the settings on the sidecar of a pod with the kubelet's default timing.
void check_policy_options(const InjectOptions& options) {
  if (first_release::is_image(options.image))
    throw InputError("--image: release 0.1.0 refuses the flags that the policy writes; name a later image");
  for (const auto& [key, reason] : inject_only_settings) {
    if (options.settings.contains(std::string(key)))
      throw InputError(fmt::format("--set: {} {}; use inject for the workloads that need it", key, reason));
  }
  const Value app = Value::parse("readinessProbe: {httpGet: {port: 80}}");
  const Probes probes = read_probes(app);
  Value sidecar = blank_sidecar(Value::string("stillalive"), Value::number(default_port()));
  for (const auto& flags : {route_flags(app, probes.asked(), nullptr, false), timing_flags(probes)}) {
    for (const Flag& flag : flags) set_flag(sidecar, flag);
  }
  for (const auto& [key, values] : options.settings) set_flag(sidecar, key, values);
  if (const std::string problem = read_sidecar(sidecar).value_or(Sidecar()).problem; !problem.empty())
    throw InputError("--set: " + problem);
}

// Nothing if --set did not name it.
std::optional<std::string> given_text(const InjectOptions& options, const std::string& key) {
  const auto found = options.settings.find(key);
  if (found == options.settings.end() || found->second.empty()) return std::nullopt;
  return lower(trim(found->second.back()));
}

bool turns_off(const std::optional<std::string>& text) { return text == "off" || text == "false"; }

using Blanks = std::map<std::string_view, std::string>;

Blanks option_blanks(const InjectOptions& options) {
  Value keys = Value::empty(Kind::sequence), flags = keys, secrets = keys, given;
  given.set("args", keys);
  for (const auto& [key, values] : options.settings) {
    keys.children.push_back(Value::string(key));
    flags.children.push_back(Value::string(find_setting(key)->flag()));
    set_flag(given, key, values);
  }
  if (!options.pull_secret.empty())
    secrets.children.emplace_back().set("name", Value::string(options.pull_secret));
  std::string quickened;
  for (const auto key : quickened_keys)
    quickened += fmt::format("{}'{}': 1", quickened.empty() ? "" : ", ", key);
  const auto given_seconds = [&](const std::string& key) {
    const auto text = given_text(options, key);
    return text ? fmt::format("optional.of({:#})", seconds(parse_duration(*text))) : "optional.none()";
  };
  const Duration budget = parse_duration(given_text(options, "readiness.budget").value_or("0s"));
  const auto max_lag = given_text(options, "readiness.max_lag");
  return {{"sidecar", sidecar_in_cel(options.image)},
          {"image", cel_literal(Value::string(options.image))},
          {"pull_secrets", cel_literal(secrets)},
          {"port", fmt::format("{}", options.port.value_or(default_port()))},
          {"shed", fmt::format("{}", options.shed && !turns_off(given_text(options, "readiness.max_wait")))},
          {"quickened", quickened},
          {"set_flags", cel_literal(flags)},
          {"set_arguments", cel_literal(given["args"])},
          {"set_receipt", keys.children.empty() ? "''" : fmt::format("', \"set\": {}'", cel_literal(keys))},
          {"set_budget", given_seconds("readiness.budget")},
          {"set_hung_after", given_seconds("liveness.hung_after")},
          {"set_stuck_after", given_seconds("liveness.stuck_after")},
          {"least_budget", fmt::format("{}", std::chrono::ceil<std::chrono::seconds>(budget).count())},
          {"needs_lag",
           fmt::format("{}", max_lag && !turns_off(max_lag) && !given_text(options, "lag.interval"))}};
}

Blanks constant_blanks() {
  Blanks blanks;
  const auto add = [&](std::string_view name, const auto& value) { blanks[name] = fmt::format("{}", value); };
  add("version", version());
  add("label", inject_label);
  add("receipt", receipt_annotation);
  add("longest_receipt", longest_receipt);
  add("largest_number", INT32_MAX);
  add("most_containers", most_containers);
  add("most_items", most_route_items);
  add("longest_text", longest_route_text);
  add("longest_seconds", longest_duration / 1s);
  add("tcp_hung_after", tcp_hung_after);
  add("hung_after", default_seconds("liveness.hung_after"));
  add("stuck_after", default_seconds("liveness.stuck_after"));
  add("start_within", default_seconds("liveness.start_within"));
  add("give_up_after", injected_give_up_after);
  add("quick_max_age", quick_max_age);
  add("lag_interval", injected_lag_interval);
  add("max_wait", default_max_wait);
  add("livez_period", livez_period);
  add("livez_timeout", livez_timeout);
  add("shortest_window", shortest_window);
  add("cpu_request", cpu_request);
  add("lowest_cpu_limit", lowest_cpu_limit);
  add("highest_cpu_limit", highest_cpu_limit);
  add("memory_request", memory_request);
  add("memory_limit", memory_limit);
  return blanks;
}

// In one pass, so that a user's text is never searched for blanks. Further lines keep the line's indentation.
std::string fill_blanks(std::string_view text, const Blanks& blanks) {
  std::string filled;
  for (size_t next = text.find("${"); next != text.npos; next = text.find("${")) {
    filled += text.substr(0, next);
    text.remove_prefix(next + 2);
    const size_t line = filled.rfind('\n') + 1;
    const std::string indent = filled.substr(line, filled.find_first_not_of(' ', line) - line);
    for (const char letter : blanks.at(take_until(text, '}'))) {
      filled += letter;
      if (letter == '\n') filled += indent;
    }
  }
  return filled.append(text);
}

}  // namespace

std::string write_policy(const InjectOptions& options, std::string_view api_version) {
  check_policy_options(options);
  Blanks blanks = constant_blanks();
  blanks.merge(option_blanks(options));
  blanks["api_version"] = fmt::format("{}{}", policy_api_group, api_version);
  const auto with_bindings = [&](std::string_view policy, const char* name, const char* parameter) {
    blanks["policy"] = name;
    blanks["parameter"] = parameter;
    return fill_blanks(policy, blanks) + fill_blanks(bindings_text, blanks);
  };
  // The limits go first, so that no sidecar is added before they hold.
  return with_bindings(limits_policy_text, "stillalive-limits",
                       "\nparamRef: {selector: {}, parameterNotFoundAction: Allow}") +
         with_bindings(policy_text, "stillalive", "");
}

}  // namespace stillalive::manifest

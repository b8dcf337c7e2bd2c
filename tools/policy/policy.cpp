#include "policy/policy.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "edit/writer.hpp"
#include "inject/container.hpp"
#include "inject/obstacles.hpp"
#include "inject/resources.hpp"
#include "inject/wiring.hpp"
#include "manifest/sidecar.hpp"
#include "policy/policy_text.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

// The settings that the policy refuses, each with the reason.
constexpr auto inject_only_settings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"app.url", "comes from each pod's probes"},
    {"liveness.url", "comes from each pod's probes"},
    {"liveness.headers", "comes from each pod's probes"},
    {"liveness.injected_window", "comes from each pod's probes"},
    {"probes.liveness", "comes from each pod's probes"},
    {"probes.readiness", "comes from each pod's probes"},
    {"probes.startup", "comes from each pod's probes"},
    {"probes.ports", "comes from each pod's probes"},
    {"probes.add_liveness", "needs a new probe in each pod"},
    {"probes.shed", "needs another readiness probe in each pod"},
    {"app.process", "needs a shared PID namespace, which breaks some images"},
    {"liveness.stacks", "needs a shared PID namespace, which breaks some images"},
    {"database.url", "would give its password to anyone who can label a pod"},
    {"database.url_file", "needs a volume in each pod"},
});

// The policy skips a pod beyond these limits. They lie within what the sidecar and `inject --remove` read.
constexpr size_t most_route_items = 64, longest_route_text = 8000, longest_record = 60000;

// Text, a list or a map of one type. JSON's escapes are CEL's too, and keep it on one line.
std::string cel_literal(const Value& value) { return write_flow(value, {.json = true}); }

// CEL code, which to_cel writes without quotes.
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
  mount_annotations(sidecar);
  sidecar.set("args", cel_code("variables.arguments[i]"));
  sidecar.set("resources", cel_code("variables.resources"), "securityContext");

  Value special = sidecar;
  set_variable(special, "listen", cel_code("':' + string(sidecar.port)"));
  keep_from_root(special, Value::parse("securityContext: {runAsUser: 0}"));
  const auto special_if = [&](std::string_view key, const std::string& condition) {
    sidecar.set(key, cel_code(fmt::format("{}\n  ? {}\n  : {}", condition, to_cel(special[key]),
                                          to_cel(sidecar[key]))));
  };
  special_if("env", fmt::format("sidecar.port != {}", default_port()));
  special_if("securityContext", "object.spec.?securityContext.runAsUser.orValue(1) == 0");
  return to_cel(sidecar, ",\n ");
}

// A sidecar on which to check --set, for a probe with the kubelet's default timing. If it starts, so does
// that of any pod, because the sidecar fits the settings that it derives to those that are given.
Value sample_sidecar(const InjectOptions& options) {
  Value sidecar = new_sidecar("stillalive", default_port(), true);
  pass_probes(sidecar, Value::parse("readinessProbe: {httpGet: {port: 80}}"), {}, {});
  mount_annotations(sidecar);
  for (const auto& [key, values] : options.settings) set_flag(sidecar, key, values);
  return sidecar;
}

using Blanks = std::map<std::string_view, std::string>;

Blanks option_blanks(const InjectOptions& options) {
  for (const auto& [key, reason] : inject_only_settings) {
    if (options.settings.contains(std::string(key)))
      throw InputError(fmt::format("--set: {} {}; use inject for the workloads that need it", key, reason));
  }
  Value sample = sample_sidecar(options);
  const Sidecar sidecar = settings_of(sample);
  if (!sidecar.problem.empty()) throw InputError("--set: " + sidecar.problem);
  const bool sheds = options.shed && !is_off(sidecar.setting("readiness.max_wait"));
  set_flag(sample, "probes.readiness", {});

  Value keys = Value::empty(Kind::sequence), secrets = keys;
  for (const auto& [key, values] : options.settings) keys.children.push_back(Value::string(key));
  if (!options.pull_secret.empty())
    secrets.children.emplace_back().set("name", Value::string(options.pull_secret));
  return {{"sidecar", sidecar_in_cel(options.image)},
          {"image", cel_literal(Value::string(options.image))},
          {"pull_secrets", cel_literal(secrets)},
          {"port", fmt::format("{}", options.port.value_or(default_port()))},
          {"shed", fmt::format("{}", sheds)},
          {"arguments", cel_literal(sample["args"])},
          {"set_record", keys.children.empty() ? "''" : fmt::format("', \"set\": {}'", cel_literal(keys))},
          {"least_budget", fmt::format("{}", sidecar.written_budget())}};
}

std::string cel_list(std::span<const std::string_view> words) {
  Value list = Value::empty(Kind::sequence);
  for (const auto word : words) list.children.push_back(Value::string(word));
  return cel_literal(list);
}

Blanks constant_blanks() {
  Blanks blanks;
  const auto add = [&](std::string_view name, const auto& value) { blanks[name] = fmt::format("{}", value); };
  add("version", version());
  add("label", inject_label);
  add("record", record_annotation);
  add("longest_record", longest_record);
  add("largest_number", INT32_MAX);
  add("most_containers", most_containers);
  add("most_items", most_route_items);
  add("longest_text", longest_route_text);
  add("longest_seconds", longest_duration / 1s);
  add("controllers", cel_list(controller_kinds));
  add("quickened", cel_list(quickened_keys));
  add("refused_headers", cel_list(refused_headers));
  add("largest_redirected", largest_redirected);
  add("redirect_allowance", redirect_allowance);
  add("redirect_suffix", redirect_suffix);
  add("volume", to_cel(annotations_volume()));
  add("volume_name", annotations_volume()["name"].text);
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

// Replaces each ${name}, in one pass, so that a ${ in the user's text stays as it is. A value of several
// lines is indented like the line that it goes into.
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

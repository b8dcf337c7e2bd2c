#include "lint/lint.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "inject/injection.hpp"
#include "lint/lint_wiring.hpp"
#include "manifest/long_lists.hpp"
#include "settings/annotations.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::string_view ignore_annotation = "stillalive/lint-ignore";

// In the order of Rule.
constexpr auto rule_names = std::to_array<std::string_view>(
    {"shared-route", "short-timeout", "liveness-before-readiness", "tcp-liveness", "no-startup-allowance",
     "unknown-port", "invalid-probe", "miswired", "unknown-rule", "no-give-up-after", "adjusted-setting",
     "bad-annotation", "hpa-resource", "unknown-kind"});

// A liveness probe that tolerates failure for this long needs no startup probe.
constexpr int64_t ample_seconds = 120;

// The containers whose liveness probe inject would change. It runs inject on a copy, so that the conditions
// are written only once.
std::set<std::string> injectable(const yaml::File& file, const Workload& workload) try {
  Value copy = workload.object;
  auto trial = as_workload(file, copy);
  if (!trial) return {};
  inject(file, *trial, {});
  std::set<std::string> names;
  for (const Value& before : workload.spec()["containers"].items()) {
    const Value* after = find_named(trial->spec()["containers"], before["name"].text);
    if (after && (*after)["livenessProbe"] != before["livenessProbe"]) names.insert(before["name"].text);
  }
  return names;
} catch (const InputError&) {
  return {};
}

// The time that a probe tolerates failure can be counted in periods, or from the first failure to the last.
// One probe acts sooner than another only if it does by both counts.
bool acts_sooner(const Probe& one, const Probe& other) {
  return one.period * one.failures < other.period * other.failures && one.window() < other.window();
}

void check_liveness(const Value& container, const Probe& liveness, const Probes& probes, bool can_inject,
                    std::vector<Finding>& findings) {
  const auto& readiness = probes.readiness;
  const uint32_t line = liveness.written.line;
  const auto report = [&](uint32_t at, Rule rule, bool dangerous, std::string_view message) {
    findings.push_back({at, rule, dangerous ? Severity::warning : Severity::note, about(container, message)});
  };
  const std::string or_inject = can_inject ? ", or run stillalive inject" : "";
  const bool tcp = liveness.handler == Handler::tcp;
  const bool shared = readiness && !tcp && liveness.same_route(*readiness);
  const bool hasty = !tcp && liveness.timeout == 1;
  // Each of the two is common and often harmless. Together they turn load into restarts.
  if (shared) {
    report(line, Rule::shared_route, hasty,
           "liveness and readiness ask the same route, so whatever makes the pod unready also kills it; give "
           "liveness a route with no dependencies" +
               or_inject);
  }
  if (hasty) {
    const Value& written = liveness.written["timeoutSeconds"];
    report(
        written ? written.line : line, Rule::short_timeout, shared,
        fmt::format("the liveness timeout is 1 s{}, which a busy app misses; write a longer timeoutSeconds{}",
                    written ? "" : " by default", or_inject));
  }
  if (readiness && acts_sooner(liveness, *readiness)) {
    report(line, Rule::liveness_before_readiness, shared,
           fmt::format("liveness kills after {} s of failures and readiness drains after {} s, so draining "
                       "cannot save the pod; raise the liveness failureThreshold",
                       liveness.period * liveness.failures, readiness->period * readiness->failures));
  }
  if (tcp) {
    const bool has_route =
        readiness && (readiness->handler == Handler::http || readiness->handler == Handler::grpc);
    report(liveness.action().line, Rule::tcp_liveness, true,
           "the kernel accepts connections for a hung app, and a busy app's full queue refuses them, so "
           "tcpSocket is wrong both ways; ask a route that the app answers" +
               or_inject + (can_inject && has_route ? " --add-liveness" : ""));
  }
  if (!probes.startup && liveness.delay == 0 && liveness.period * liveness.failures < ample_seconds) {
    report(line, Rule::no_startup_allowance, false,
           fmt::format(
               "an app that takes more than {} s to start is killed, again and again; add a startupProbe",
               liveness.period * (liveness.failures - 1)));
  }
}

void check_annotations(const Workload& workload, const WiringCheck& wiring, std::vector<Finding>& findings) {
  auto problems = read_annotations(annotations_text(workload.pod)).problems;
  // An annotation that is valid alone may still conflict with a sidecar's other settings.
  for (const Sidecar& sidecar : wiring.sidecars()) {
    if (problems.empty()) problems = sidecar.annotation_problems;
  }
  const Value& annotations = workload.pod["metadata"]["annotations"];
  for (const auto& problem : problems) {
    // A problem begins with the annotation's name.
    const Value& named = annotations[problem.substr(0, problem.find_first_of("=:"))];
    findings.push_back(
        {named.line ? named.line : annotations.line, Rule::bad_annotation, Severity::error, problem});
  }
}

void check_workload(const yaml::File& file, const Workload& workload, const Survey& survey,
                    std::vector<Finding>& findings) {
  WiringCheck wiring(workload, findings);
  std::optional<std::set<std::string>> can_inject;
  bool readable = true;
  for (const Value* container : workload.containers()) {
    try {
      const Probes probes = read_probes(*container);
      for (const auto* probe : {&probes.startup, &probes.readiness, &probes.liveness}) {
        if (!*probe || !(*probe)->has_unknown_port()) continue;
        const Value& port = (*probe)->action()["port"];
        findings.push_back(
            {port.line, Rule::unknown_port, Severity::error,
             about(*container,
                   fmt::format(
                       "{} asks the port \"{}\", but this container has none of that name; write the number",
                       (*probe)->written.key, printable(port.text)))});
      }
      if (wiring.is_sidecar(*container)) continue;
      wiring.check_app(*container, probes);
      if (!probes.liveness || wiring.asked_by(*probes.liveness)) continue;
      if (!can_inject) can_inject = injectable(file, workload);
      check_liveness(*container, *probes.liveness, probes, can_inject->contains((*container)["name"].text),
                     findings);
    } catch (const Obstacle& obstacle) {
      findings.push_back({obstacle.line, Rule::invalid_probe, Severity::error,
                          about(*container, obstacle.reason + "; Kubernetes rejects it as it is")});
      readable = false;
    }
  }
  if (readable) wiring.check_sidecars();
  check_annotations(workload, wiring, findings);
  if (const std::string warning = survey.autoscaler_warning(workload);
      !warning.empty() && !wiring.sidecars().empty())
    findings.push_back(
        {wiring.sidecars().front().container->line, Rule::hpa_resource, Severity::warning, warning});
}

void silence(const Value& annotation, std::vector<Finding>& findings) {
  std::string names = annotation.text;
  std::ranges::replace_if(names, [](char letter) { return letter == ',' || letter == '\n'; }, ' ');
  bool reported = false;
  for (std::string_view rest = names; !rest.empty();) {
    const auto name = take_until(rest, ' ');
    if (name == "all" || std::ranges::count(rule_names, name) > 0) {
      std::erase_if(findings,
                    [&](const Finding& finding) { return name == "all" || name_of(finding.rule) == name; });
    } else if (!name.empty() && !std::exchange(reported, true)) {
      const auto meant = closest(name, {rule_names.begin(), rule_names.end()});
      findings.push_back({annotation.line, Rule::unknown_rule, Severity::warning,
                          fmt::format("{} names no rule \"{}\"; write {}", ignore_annotation, printable(name),
                                      meant.value_or("a rule's name, or all"))});
    }
  }
}

void check_object(const yaml::File& file, Value& object, const Survey& survey, std::vector<Finding>& all) {
  if (const auto meant = object.origin ? meant_kind(*object.origin) : std::nullopt) {
    std::vector<Finding> findings{
        {object["kind"].line, Rule::unknown_kind, Severity::warning,
         fmt::format("\"{}\" is no kind of workload, so its probes were not checked; write {}",
                     printable(object["kind"].text), *meant)}};
    silence(object["metadata"]["annotations"][ignore_annotation], findings);
    all.insert(all.end(), findings.begin(), findings.end());
  }
  const auto workload = as_workload(file, object);
  if (!workload) return;
  std::vector<Finding> findings;
  try {
    check_workload(file, *workload, survey, findings);
  } catch (const Obstacle& obstacle) {
    yaml::fail(file, *workload->spec().origin, obstacle.reason + "; split it");
  }
  silence(object["metadata"]["annotations"][ignore_annotation], findings);
  if (&workload->pod != &object)
    silence(workload->pod["metadata"]["annotations"][ignore_annotation], findings);
  std::multimap<uint32_t, const Finding*> by_line;
  for (const Finding& finding : findings) by_line.emplace(finding.line, &finding);
  for (const auto& [line, finding] : by_line)
    all.push_back({line, finding->rule, finding->severity, workload->title() + ", " + finding->message});
}

}  // namespace

std::string_view name_of(Rule rule) { return rule_names.at(static_cast<size_t>(rule)); }

std::string_view name_of(Severity severity) {
  return std::to_array<std::string_view>({"note", "warning", "error"}).at(static_cast<size_t>(severity));
}

std::vector<Finding> lint(const yaml::File& file, const Survey& survey) {
  std::vector<Finding> findings;
  for_each_object(
      file, [&](Value& object) { check_object(file, object, survey, findings); },
      [](const yaml::Node& root) { return meant_kind(root).has_value(); });
  return findings;
}

}  // namespace stillalive::manifest

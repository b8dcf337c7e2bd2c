#include "manifest/lint.hpp"

#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/lint_wiring.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::string_view ignore_annotation = "stillalive/lint-ignore";

// In the order of Rule. Those from unknown-port to miswired break the pod for certain.
constexpr auto rule_names = std::to_array<std::string_view>(
    {"shared-route", "short-timeout", "liveness-before-readiness", "tcp-liveness", "no-startup-allowance",
     "unknown-port", "invalid-probe", "miswired", "unknown-rule"});

// A probe that tolerates failure for this long leaves room to start without saying so.
constexpr int64_t ample_seconds = 120;

void check_liveness(const Value& container, const Probes& probes, std::vector<Finding>& findings) {
  const auto& [startup, readiness, liveness] = probes;
  const uint32_t line = liveness->written.line;
  const auto report = [&](uint32_t at, Rule rule, std::string_view message) {
    findings.push_back({at, rule, about(container, message)});
  };
  if (readiness && liveness->same_route(*readiness)) {
    report(line, Rule::shared_route,
           "liveness and readiness ask the same route, so whatever makes the pod unready also kills it; give "
           "liveness a route with no dependencies, or run stillalive inject");
  }
  if (liveness->timeout == 1) {
    const Value& written = liveness->written["timeoutSeconds"];
    report(written ? written.line : line, Rule::short_timeout,
           fmt::format("the liveness timeout is 1 s{}, which a busy app misses; write a longer "
                       "timeoutSeconds, or run stillalive inject",
                       written ? "" : " by default"));
  }
  if (readiness && liveness->window() <= readiness->window()) {
    report(line, Rule::liveness_before_readiness,
           fmt::format("liveness kills after {} s of failures and readiness drains after {} s, so draining "
                       "cannot save the pod; raise the liveness failureThreshold",
                       liveness->window(), readiness->window()));
  }
  if (liveness->handler == Handler::tcp) {
    report(liveness->action().line, Rule::tcp_liveness,
           "the kernel accepts connections for a hung app, and a busy app's full queue refuses them, so "
           "tcpSocket is wrong both ways; run stillalive inject");
  }
  if (!startup && liveness->delay == 0 && liveness->window() < ample_seconds) {
    report(line, Rule::no_startup_allowance,
           fmt::format(
               "an app that takes more than {} s to start is killed, again and again; add a startupProbe",
               liveness->window() - liveness->period));
  }
}

void check_pod(const Workload& workload, std::vector<Finding>& findings) {
  WiringCheck wiring(workload, findings);
  bool readable = true;
  for (const Value* container : workload.containers()) {
    try {
      const Probes probes = read_probes(*container);
      for (const auto* probe : {&probes.startup, &probes.readiness, &probes.liveness}) {
        if (!*probe || !(*probe)->has_unknown_port()) continue;
        const Value& port = (*probe)->action()["port"];
        findings.push_back(
            {port.line, Rule::unknown_port,
             about(*container,
                   fmt::format(
                       "{} asks the port \"{}\", but this container has none of that name; write the number",
                       (*probe)->written.key, printable(port.text)))});
      }
      if (wiring.is_sidecar(*container)) continue;
      wiring.check_app(*container, probes);
      if (probes.liveness && !wiring.asked_by(*probes.liveness)) check_liveness(*container, probes, findings);
    } catch (const Refusal& refusal) {
      findings.push_back({refusal.line, Rule::invalid_probe,
                          about(*container, refusal.reason + "; Kubernetes rejects it as it is")});
      readable = false;
    }
  }
  if (readable) wiring.check_sidecars();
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
      findings.push_back({annotation.line, Rule::unknown_rule,
                          fmt::format("{} names no rule \"{}\"; write {}", ignore_annotation, printable(name),
                                      meant.value_or("a rule's name, or all"))});
    }
  }
}

void check_object(const yaml::Source& source, Value& object, std::vector<Finding>& all) {
  if (Value* items = list_items(object)) {
    for (Value& item : items->children) check_object(source, item, all);
  }
  const auto workload = as_workload(source, object);
  if (!workload) return;
  std::vector<Finding> findings;
  try {
    check_pod(*workload, findings);
  } catch (const Refusal& refusal) {
    yaml::fail(source, *workload->spec().origin, refusal.reason + "; split it");
  }
  silence(object["metadata"]["annotations"][ignore_annotation], findings);
  if (&workload->pod != &object)
    silence(workload->pod["metadata"]["annotations"][ignore_annotation], findings);
  std::multimap<uint32_t, const Finding*> by_line;
  for (const Finding& finding : findings) by_line.emplace(finding.line, &finding);
  for (const auto& [line, finding] : by_line)
    all.push_back({line, finding->rule, workload->title() + ", " + finding->message});
}

}  // namespace

std::string_view name_of(Rule rule) { return rule_names.at(static_cast<size_t>(rule)); }

std::string_view severity_of(Rule rule) {
  return rule >= Rule::unknown_port && rule <= Rule::miswired ? "error" : "warning";
}

std::vector<Finding> lint(const yaml::Source& source) {
  std::vector<Finding> findings;
  yaml::read(source, manifest_limits, [&](const yaml::Node& root) {
    if (!is_of_interest(source, root)) return;
    Value object(root);
    check_object(source, object, findings);
  });
  return findings;
}

}  // namespace stillalive::manifest

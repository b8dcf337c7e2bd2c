#include "lint/lint_wiring.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "inject/component.hpp"
#include "inject/stacks.hpp"
#include "inject/wiring.hpp"

namespace stillalive::manifest {
namespace {

std::string_view route_of(const Probe& probe) {
  auto route = std::string_view(probe.path).substr(0, probe.path.find('?'));
  if (route.ends_with(redirect_suffix)) route.remove_suffix(redirect_suffix.size());
  return route;
}

bool is_verdict_route(const Probe& probe) {
  return route_of(probe) == "/livez" || route_of(probe) == "/readyz";
}

}  // namespace

std::string about(const Value& container, std::string_view message) {
  return fmt::format("container {}: {}", printable(container["name"].text), message);
}

WiringCheck::WiringCheck(const Workload& workload, std::vector<Finding>& findings)
    : workload_(workload), findings_(findings) {
  for (const Value* container : workload.containers()) {
    auto sidecar = read_sidecar(*container, &workload.pod);
    if (!sidecar) continue;
    // Its config file cannot be read here, so go by the port that it declares.
    if (const auto ports = tcp_ports(*container); !sidecar->port)
      sidecar->port = ports.empty() ? default_port() : ports.front();
    sidecars_.push_back(std::move(*sidecar));
  }
}

bool WiringCheck::is_sidecar(const Value& container) const {
  return std::ranges::count(sidecars_, &container, &Sidecar::container) > 0;
}

const Sidecar* WiringCheck::asked_by(const Probe& probe) const {
  const auto found = std::ranges::find(sidecars_, probe.port, &Sidecar::port);
  return found == sidecars_.end() ? nullptr : &*found;
}

void WiringCheck::report(const Value& container, uint32_t line, std::string_view message) {
  findings_.push_back({line, Rule::miswired, Severity::error, about(container, message)});
}

void WiringCheck::check_route(const Value& container, const Probe& probe, std::string_view route) {
  if (probe.handler == Handler::http && !probe.https && probe.host.empty() && route_of(probe) == route)
    return;
  report(container, probe.written.line,
         fmt::format("{} asks stillalive the wrong question; write a plain httpGet of {} with no host",
                     probe.written.key, route));
}

// Whether a probe that reaches no sidecar was meant to. The path alone does not tell, since some apps have a
// /livez and a /readyz of their own.
bool WiringCheck::is_meant_for_sidecar(const Value& container, const Probe& probe) const {
  if (!is_verdict_route(probe) || std::ranges::count(tcp_ports(container), probe.port) > 0) return false;
  if (probe.port == default_port()) return true;
  const auto may_watch_port = [&](const Sidecar& sidecar) {
    std::string urls = sidecar.setting("app.url") + "/" + sidecar.setting("liveness.url") + "/";
    for (const auto& [key, derived] : derived_settings(*sidecar.container)) {
      if (key.ends_with("url")) urls += derived.values.front() + "/";
    }
    return sidecar.partial || urls.find(fmt::format(":{}/", *probe.port)) != urls.npos;
  };
  const auto is_another_app = [&](const Value& other) { return &other != &container && !is_sidecar(other); };
  return !sidecars_.empty() && std::ranges::none_of(sidecars_, may_watch_port) &&
         std::ranges::none_of(workload_.spec()["containers"].items(), is_another_app);
}

void WiringCheck::check_app(const Value& container, const Probes& probes) {
  const auto &readiness = probes.readiness, &liveness = probes.liveness;
  for (const auto* each : {&probes.startup, &readiness, &liveness}) {
    if (!*each || !(*each)->port) continue;
    const Probe& probe = **each;
    const uint32_t line = probe.written.line;
    const Sidecar* sidecar = asked_by(probe);
    if (!sidecar) {
      if (is_meant_for_sidecar(container, probe)) {
        report(container, line,
               fmt::format("{} asks port {}, where no stillalive listens, so it always fails; write the "
                           "sidecar's port, or add the sidecar",
                           probe.written.key, *probe.port));
      }
      continue;
    }
    check_route(container, probe, each == &liveness ? "/livez" : "/readyz");
    if (apps_.emplace(sidecar, &container).first->second != &container) {
      report(container, line, "its probe asks a sidecar that another container asks too; give each its own");
    }
    if (each == &liveness && window_of(probe) < 10s) {
      report(container, line,
             "livenessProbe can kill the app while the sidecar restarts; let it fail for 55 s, as with "
             "periodSeconds: 5 and failureThreshold: 12");
    }
    // If probes go on after injected_window, the sidecar assumes that a redirected one passed. So the two
    // windows must agree.
    if (each == &liveness && sidecar->injected_window && sidecar->injected_window != window_of(probe)) {
      report(container, line,
             fmt::format("livenessProbe lets the sidecar fail for {0}, but the sidecar counts on {1}; inject "
                         "again, or write --liveness.injected-window={0}",
                         write_duration(window_of(probe)), write_duration(*sidecar->injected_window)));
    }
    if (each == &readiness && sidecar->budget &&
        seconds(*sidecar->budget) >= static_cast<double>(probe.timeout)) {
      report(container, line,
             "readinessProbe gives up before readiness.budget has passed; write a shorter budget or a longer "
             "timeoutSeconds");
    }
  }
}

void WiringCheck::check_settings(const Sidecar& sidecar) {
  const Value& container = *sidecar.container;
  const auto add_note = [&](Rule rule, std::string_view message) {
    findings_.push_back({container.line, rule, Severity::note, about(container, message)});
  };
  if (!sidecar.problem.empty()) {
    const bool is_component = component_entry(workload_) && sidecar.problem.starts_with("--app.url");
    report(container, container.line,
           fmt::format("stillalive would not start: {}{}", sidecar.problem,
                       is_component
                           ? " (the pod's annotation stillalive/app must hold the port's number and the "
                             "path, as in 3000/health)"
                           : ""));
  }
  for (const auto& warning : sidecar.warnings) add_note(Rule::adjusted_setting, warning);
  if (is_off(sidecar.setting("liveness.give_up_after"))) {
    add_note(Rule::no_give_up_after,
             "with liveness.give_up_after off, a hung app whose sockets look alive is never restarted; "
             "remove that setting");
  }
}

void WiringCheck::check_sidecars() {
  const Value& spec = workload_.spec();
  for (const Sidecar& sidecar : sidecars_) {
    const Value& container = *sidecar.container;
    const auto complain_if = [&](bool wrong, std::string_view message) {
      if (wrong) report(container, container.line, message);
    };
    const bool is_init = std::ranges::any_of(spec["initContainers"].items(),
                                             [&](const Value& each) { return &each == &container; });
    check_settings(sidecar);
    complain_if(is_init && container["restartPolicy"].text != "Always",
                "an init container that never ends keeps the app from starting; write restartPolicy: Always");
    complain_if(!is_init && workload_.runs_to_completion(),
                "a plain container keeps the pod from finishing; make it an init container with "
                "restartPolicy: Always");
    complain_if(!apps_.contains(&sidecar) && !sidecar.partial && lower(sidecar.setting("mode")) != "observe",
                "no probe asks this sidecar; point the app's probes at its /livez and /readyz, or write "
                "--mode=observe");
    const bool sees_app = spec["shareProcessNamespace"].is_true() || spec["hostPID"].is_true();
    complain_if(!sidecar.setting("app.process").empty() && !sees_app,
                "app.process cannot see the app; write shareProcessNamespace: true in the pod");
    complain_if(!stacks_of(sidecar).empty() && apps_.contains(&sidecar) &&
                    !(sees_app && asks((*apps_[&sidecar])["lifecycle"]["preStop"], *sidecar.port)),
                "liveness.stacks needs shareProcessNamespace: true, and a preStop hook in the app that gets "
                "/prestop from this sidecar; inject --stacks writes both");
    complain_if(sidecar.setting("liveness.url").empty() && component_lost_liveness_route(workload_),
                "the kustomize component judges by the readiness route, but liveness had its own; run "
                "stillalive inject on its output");
    for (const Value* other : workload_.containers()) {
      const auto other_sidecar = std::ranges::find(sidecars_, other, &Sidecar::container);
      const bool listens = other_sidecar != sidecars_.end() && other_sidecar->port == sidecar.port;
      complain_if(other != &container && (listens || std::ranges::count(tcp_ports(*other), sidecar.port) > 0),
                  "another container of the pod has the same port; write another in listen");
    }
    const Probes own = read_probes(container);
    for (const auto* probe : {&own.startup, &own.readiness, &own.liveness}) {
      if (!*probe || !(*probe)->port) continue;
      if ((*probe)->port != sidecar.port || is_verdict_route(**probe)) {
        report(container, (*probe)->written.line,
               fmt::format(
                   "the sidecar's own {} must not depend on the app; write an httpGet of /healthz on port {}",
                   (*probe)->written.key, *sidecar.port));
      }
    }
  }
}

}  // namespace stillalive::manifest

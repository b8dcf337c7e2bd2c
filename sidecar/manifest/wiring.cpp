#include "manifest/wiring.hpp"

#include "base/text.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

constexpr int64_t period = 5, timeout = 3, failures = 4;
// A hung app never runs its SIGTERM handler, so it would hold the pod's whole grace period.
constexpr int64_t grace_period = 2;

bool asks(const Value& probe, int64_t port) { return probe["httpGet"]["port"].text == std::to_string(port); }

// The new handler takes the place of the old among the keys.
void set_handler(Value& probe, Value handler) {
  const auto old = std::ranges::find_first_of(probe.children, handler_keys, {}, &Value::key);
  probe.kind = Kind::map;
  (old == probe.children.end() ? probe.children.emplace_back() : *old) = std::move(handler);
}

void point(Value& probe, std::string_view path, int64_t port) {
  Value get = probe["httpGet"];
  get.key = "httpGet";
  get.set("path", Value::string(path), "port");
  get.set("port", Value::number(port));
  if (get["scheme"]) get.set("scheme", Value::string("HTTP"));
  get.erase("host");
  get.erase("httpHeaders");
  set_handler(probe, std::move(get));
}

// liveness.start_within covers an app that is silent while it boots. One whose own liveness route fails
// meanwhile is dead after hung_after, so the rest of the time that it had must be waited out here.
int64_t further_delay(const Probes& own) {
  if (own.startup || !own.liveness || !own.readiness || own.liveness->handler == Handler::tcp) return 0;
  if (own.readiness->handler == Handler::exec || own.liveness->same_route(*own.readiness)) return 0;
  const Duration hung_after = parse_duration(find_setting("liveness.hung_after")->default_text);
  return own.liveness->window() - own.liveness->period - hung_after / 1s - period * (failures - 1);
}

}  // namespace

void wire_probes(Value& app, const Probes& own, int64_t port, const Value& pod_spec) {
  if (own.readiness && own.readiness->handler != Handler::exec && !asks(app["readinessProbe"], port)) {
    point(*app.find("readinessProbe"), "/readyz", port);
  }
  if (asks(app["livenessProbe"], port)) return;
  Value& probe = app.open("livenessProbe", Kind::map, "readinessProbe");
  point(probe, "/livez", port);
  if (const int64_t further = further_delay(own); further > 0) {
    probe.set("initialDelaySeconds",
              Value::number(std::min<int64_t>(own.liveness->delay + further, INT32_MAX)));
  }
  probe.set("periodSeconds", Value::number(period));
  probe.set("timeoutSeconds", Value::number(timeout));
  probe.set("failureThreshold", Value::number(failures));
  constexpr std::string_view grace = "terminationGracePeriodSeconds";
  if (!probe[grace] && parse_number<int64_t>(pod_spec[grace].text).value_or(30) > grace_period) {
    probe.set(grace, Value::number(grace_period));
  }
}

void restore_probes(Value& app, const Value& originals, int64_t port) {
  if (asks(app["readinessProbe"], port)) {
    for (const auto key : handler_keys) {
      if (const Value& handler = originals["readinessProbe"][key])
        set_handler(*app.find("readinessProbe"), handler);
    }
  }
  if (!asks(app["livenessProbe"], port)) return;
  if (const Value* original = originals.find("livenessProbe")) {
    app.set("livenessProbe", *original);
  } else {
    app.erase("livenessProbe");
  }
}

}  // namespace stillalive::manifest

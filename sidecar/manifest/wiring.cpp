#include "manifest/wiring.hpp"

#include "manifest/receipt.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::string_view timeout_key = "timeoutSeconds";

Value int32(int64_t number) { return Value::number(std::min<int64_t>(number, INT32_MAX)); }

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

}  // namespace

void restore_key(Value& map, const Value& originals, std::string_view key) {
  if (const Value* original = originals.find(key)) {
    map.set(key, *original);
  } else {
    map.erase(key);
  }
}

bool asks(const Value& probe, int64_t port) { return probe["httpGet"]["port"].text == std::to_string(port); }

void point_at_readyz(Value& app, int64_t port) {
  if (!asks(app["readinessProbe"], port)) point(*app.find("readinessProbe"), "/readyz", port);
}

Value& point_at_livez(Value& app, int64_t port, int64_t delay, int64_t failures) {
  Value& probe = app.open("livenessProbe", Kind::map, "readinessProbe");
  point(probe, "/livez", port);
  if (delay > 0) probe.set("initialDelaySeconds", int32(delay));
  probe.set("periodSeconds", Value::number(livez_period));
  probe.set(timeout_key, Value::number(livez_timeout));
  probe.set("failureThreshold", int32(failures));
  return probe;
}

void wire_probes(Value& app, const Probes& own, const Probes& judged, Duration budget, int64_t port,
                 Value& entry) {
  if (own.has_readiness_route()) {
    point_at_readyz(app, port);
    // The app has all of the budget to answer in, so the sidecar needs a little more.
    const auto longest =
        std::max(own.readiness->timeout, std::chrono::ceil<std::chrono::seconds>(budget) / 1s);
    app.find("readinessProbe")->set(timeout_key, entry.set(readyz_timeout_key, int32(longest + 1)));
    for (const auto key : quickened_keys) {
      if (entry["shed"]) app.find("readinessProbe")->set(key, Value::number(1));
    }
  }
  if (!judged.liveness || asks(app["livenessProbe"], port)) return;
  // /livez fails at once, so only the periods between its failures count.
  const int64_t window =
      std::max({shortest_window, judged.liveness->tolerance(), own.liveness ? own.liveness->tolerance() : 0});
  const bool has_delay = own.liveness && own.liveness->delay == judged.liveness->delay;
  point_at_livez(app, port, has_delay ? 0 : judged.liveness->delay,
                 (window + livez_period - 1) / livez_period + 1);
}

void restore_probes(Value& app, const Value& entry, int64_t port) {
  if (asks(app["readinessProbe"], port)) {
    Value& probe = *app.find("readinessProbe");
    for (const auto key : handler_keys) {
      if (const Value& handler = entry["readinessProbe"][key]) set_handler(probe, handler);
    }
    if (entry[readyz_timeout_key] && entry[readyz_timeout_key] == probe[timeout_key])
      restore_key(probe, entry["readinessProbe"], timeout_key);
    for (const auto key : quickened_keys) {
      if (entry["shed"] && probe[key].text == "1") restore_key(probe, entry["readinessProbe"], key);
    }
  }
  if (asks(app["livenessProbe"], port)) restore_key(app, entry, "livenessProbe");
}

}  // namespace stillalive::manifest

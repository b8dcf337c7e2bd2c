#include "inject/wiring.hpp"

#include "base/format.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::string_view timeout_key = "timeoutSeconds", headers_key = "httpHeaders";

// The new handler takes the place of the old among the keys.
void set_handler(Value& probe, Value handler) {
  const auto old = std::ranges::find_first_of(probe.children, handler_keys, {}, &Value::key);
  probe.kind = Kind::map;
  (old == probe.children.end() ? probe.children.emplace_back() : *old) = std::move(handler);
}

// Makes `probe` ask the sidecar about the route of `author`.
void point(Value& probe, std::string path, const Probe& author, int64_t port) {
  const bool redirected = author.can_be_redirected();
  if (redirected) path += fmt::format("{}{}", redirect_suffix, author.query());
  Value get = probe["httpGet"];
  get.key = "httpGet";
  get.set("path", Value::string(path), "port");
  get.set("port", Value::number(port));
  if (get["scheme"]) get.set("scheme", Value::string("HTTP"));
  get.erase("host");
  if (!redirected) get.erase(headers_key);
  if (redirected && !get.find(headers_key)) restore_key(get, author.action(), headers_key);
  set_handler(probe, std::move(get));
}

void wire_readiness(Value& probe, const Probe& own, int64_t budget, Entry& entry) {
  if (!asks(probe, entry.port)) point(probe, "/readyz", own, entry.port);
  // The app has all of the budget to answer in, so the sidecar needs a little more.
  const int64_t timeout = std::min<int64_t>(std::max(own.timeout, budget) + 1, INT32_MAX);
  entry.readyz_timeout = probe.set(timeout_key, Value::number(timeout));
  for (const auto key : quickened_keys) {
    if (entry.shed) probe.set(key, Value::number(1));
  }
}

// The author's probe, with the headers that `wired` has now.
Value recorded(const Entry& entry, const Value& wired) {
  Value probe = entry.probes[wired.key];
  const Value& get = wired["httpGet"];
  if (probe["httpGet"] && get["path"].text.find(redirect_suffix) != std::string::npos)
    restore_key(*probe.find("httpGet"), get, headers_key);
  return probe;
}

}  // namespace

bool asks(const Value& probe, int64_t port) { return probe["httpGet"]["port"].text == std::to_string(port); }

void restore_key(Value& map, const Value& originals, std::string_view key) {
  if (const Value* original = originals.find(key)) {
    map.set(key, *original);
  } else {
    map.erase(key);
  }
}

void restore_if_empty(Value& map, const Value& originals, std::string_view key) {
  if (map[key] && map[key].children.empty()) restore_key(map, originals, key);
}

Duration window_of(const Probe& wired) {
  return capped_seconds(std::max<int64_t>(timing_of(wired).window(), 1));
}

Probes judged_probes(const Probes& own, const Entry& entry) {
  return entry.add_liveness ? own.with_added_liveness().value_or(own) : own;
}

void wire_probes(Value& app, const Probes& own, int64_t budget, Entry& entry) {
  if (own.has_readiness_route()) wire_readiness(*app.find("readinessProbe"), *own.readiness, budget, entry);
  const Probes judged = judged_probes(own, entry);
  if (!judged.liveness || asks(app["livenessProbe"], entry.port)) return;
  Value& probe = app.open("livenessProbe", Kind::map, "readinessProbe");
  point(probe, "/livez", *judged.liveness, entry.port);
  if (judged.liveness->delay != (own.liveness ? own.liveness->delay : 0))
    probe.set("initialDelaySeconds", Value::number(judged.liveness->delay));
  const LivenessTiming timing = judged.injected_timing(judged.liveness->can_be_redirected());
  probe.set("periodSeconds", Value::number(timing.period));
  probe.set(timeout_key, Value::number(timing.timeout));
  probe.set("failureThreshold", Value::number(timing.failures));
}

void restore_probes(Value& app, const Entry& entry) {
  if (asks(app["readinessProbe"], entry.port)) {
    Value& probe = *app.find("readinessProbe");
    const Value original = recorded(entry, probe);
    for (const auto key : handler_keys) {
      if (const Value& handler = original[key]) set_handler(probe, handler);
    }
    if (entry.readyz_timeout && entry.readyz_timeout == probe[timeout_key])
      restore_key(probe, original, timeout_key);
    for (const auto key : quickened_keys) {
      if (entry.shed && probe[key].text == "1") restore_key(probe, original, key);
    }
  }
  if (!asks(app["livenessProbe"], entry.port)) return;
  if (!entry.probes.find("livenessProbe")) return app.erase("livenessProbe");
  app.set("livenessProbe", recorded(entry, app["livenessProbe"]));
}

}  // namespace stillalive::manifest

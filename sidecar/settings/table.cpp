#include "settings/table.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/derived.hpp"

namespace stillalive {
namespace {

using Text = std::string_view;

std::string read_duration(Duration& field, Text text, Duration least) {
  if (text == "off") throw InputError("this cannot be off; write a duration such as 30s");
  field = parse_duration(text);
  if (field < least) throw InputError(fmt::format("too short; write at least {}", write_duration(least)));
  return write_duration(field);
}

std::string read_duration(std::optional<Duration>& field, Text text, Duration least) {
  // Tools that follow YAML 1.1 rewrite a bare `off` as `false`.
  if (lower(text) == "off" || text == "false") return "off";
  return read_duration(field.emplace(), text, least);
}

template <class Value>
std::string read_choice(Value& field, Text text, std::initializer_list<Text> choices) {
  const auto* found = std::ranges::find(choices, lower(text));
  if (found == choices.end())
    throw InputError(fmt::format("not one of its choices; write {}", fmt::join(choices, " or ")));
  field = static_cast<Value>(found - choices.begin());
  return std::string(*found);
}

std::string read_url(std::optional<Url>& field, Text text) { return field.emplace(parse_url(text)).masked(); }

std::string read_http_url(std::optional<Url>& field, Text text) {
  auto shown = read_url(field, text);
  if (field->scheme != Scheme::http && field->scheme != Scheme::https) {
    throw InputError("not an HTTP URL; write one that starts with http:// or https://");
  }
  return shown;
}

std::string read_header(Headers& field, Text text) {
  const auto& [name, value] = field.emplace_back(parse_header(text));
  const bool harmless = lower(name) == "host" || lower(name) == "user-agent" || lower(name) == "accept";
  return fmt::format("{}: {}", name, harmless ? value : "***");
}

std::string read_port(std::vector<uint16_t>& field, Text text) {
  return std::to_string(field.emplace_back(parse_port(text)));
}

std::string read_count(int& field, Text text) {
  field = parse_number<int>(text).value_or(0);
  if (field < 1) throw InputError("not a count; write a whole number from 1 to 2147483647");
  return std::to_string(field);
}

std::string read_text(std::string& field, Text text) {
  if (has_control_character(text)) throw InputError("holds a line break or control character; remove it");
  return field = text;
}

std::string read_listen(Settings& settings, Text text) {
  settings.listen = parse_number<uint16_t>(text) ? HostPort{"", parse_port(text)} : parse_host_port(text);
  std::string& host = settings.listen.host;
  if (host == "localhost") host = "127.0.0.1";
  in6_addr ignored{};
  if (!host.empty() &&
      inet_pton(AF_INET, host.c_str(), &ignored) + inet_pton(AF_INET6, host.c_str(), &ignored) < 1) {
    throw InputError("not an IP address; write :17070, 127.0.0.1:17070 or [::1]:17070");
  }
  return settings.listen.text();
}

std::string read_metric(Settings& settings, Text text) {
  if (!is_made_of(text, "_:")) {
    throw InputError("not a metric's name; write one such as http_requests_in_flight, without labels");
  }
  return settings.slots_metric = text;
}

std::string read_peers(Settings& settings, Text text) {
  const HostPort& peers = settings.peers.emplace(parse_host_port(text, 0));
  if (peers.host.empty()) throw InputError("no name; write the DNS name of a headless Service");
  return peers.port == 0 ? peers.host : peers.text();
}

std::string read_probe_kind(Settings& settings, Text text) {
  bool is_readiness = false;
  const auto shown = read_choice(is_readiness, text, {"liveness", "readiness"});
  (is_readiness ? settings.has_readiness_probe : settings.has_liveness_probe) = true;
  return shown;
}

std::string read_annotations_path(Settings& settings, Text text) {
  if (!is_made_of(text, "/._-")) throw InputError("not a plain path; write letters, digits and /._- only");
  return settings.annotations_file = text;
}

std::string read_mode(Settings& settings, Text text) {
  int ignored = 0;
  auto mode = read_choice(ignored, text, {"enforce", "observe", "bypass"});
  settings.observe_only = mode == "observe";
  settings.bypass = mode == "bypass";
  return mode;
}

#define READ(expression) [](Settings& s, Text v) { return expression; }
using enum Setting::Shape;

constexpr auto table = std::to_array<Setting>({
    {"listen", "[HOST]:PORT", ":17070", "Where to answer probes. With no host, IPv4 and IPv6.", read_listen},
    {"mode", "MODE", "enforce",
     "enforce, observe or bypass. In observe, /livez always passes, and what would have happened is logged "
     "and counted. In bypass, the app's own routes decide.",
     read_mode},
    {"annotations", "FILE", "",
     "The pod's annotations, from a downwardAPI volume. Read again when it changes.", read_annotations_path},

    {"probes.liveness", "JSON", "",
     "The author's livenessProbe. Routes and times that are not set follow from the probes.",
     READ(read_probe_setting(s.probes.liveness, v))},
    {"probes.readiness", "JSON", "", "The author's readinessProbe.",
     READ(read_probe_setting(s.probes.readiness, v))},
    {"probes.startup", "JSON", "", "The author's startupProbe.",
     READ(read_probe_setting(s.probes.startup, v))},
    {"probes.ports", "[NAME:]PORT", "", "The container's ports, such as http:3000,9090,dns:53/UDP.",
     READ(read_container_port(s.probes.ports, v)), list},
    {"probes.host", "HOST", "127.0.0.1", "The address that the probes ask: the pod's IP.",
     READ(s.probes.host = parse_host_port(fmt::format("{}:1", v)).host)},
    {"probes.add_liveness", "BOOL", "false", "What inject --add-liveness sets.",
     READ(read_choice(s.probes.add_liveness, v, {"false", "true"}))},
    {"probes.shed", "BOOL", "false", "What inject --shed sets.",
     READ(read_choice(s.probes.shed, v, {"false", "true"}))},

    {"app.url", "URL", "",
     "Required without probes. The app's readiness endpoint: http://, https://, grpc://HOST:PORT/SERVICE or "
     "tcp://HOST:PORT.",
     READ(read_url(s.app_url, v))},
    {"app.headers", "HEADER", "", "Headers for app.url and lag.url, each as 'Name: value'.",
     READ(read_header(s.app_headers, v)), headers},
    {"app.ports", "PORTS", "", "The app's other ports. Work finished there is a sign of life.",
     READ(read_port(s.app_ports, v)), list},
    {"app.interval", "DURATION", "5s", "How often the app is asked when no readiness probe has asked.",
     READ(read_duration(s.app_interval, v, 1ms))},
    {"app.process", "TEXT", "",
     "Text in the app's command line. Turns on process evidence, which needs a shared PID namespace.",
     READ(read_text(s.app_process, v))},
    {"app.probes", "KINDS", "",
     "liveness, readiness or both: the probes that a kubelet makes. A route is then asked only while the "
     "kubelet asks for it. With readiness alone, the app is never dead.",
     read_probe_kind, list},
    {"app.startup_url", "URL", "", "In observe mode, no other route is asked until this one has passed.",
     READ(read_url(s.startup_url, v))},
    {"app.startup_headers", "HEADER", "", "Headers for app.startup_url.",
     READ(read_header(s.startup_headers, v)), headers},
    {"app.startup_delay", "DURATION", "0s",
     "Before the first request to app.startup_url in a run of the app.",
     READ(read_duration(s.startup_delay, v, 0s))},
    {"app.startup_interval", "DURATION", "10s", "How often app.startup_url is asked.",
     READ(read_duration(s.startup_interval, v, 1ms))},
    {"app.startup_timeout", "DURATION", "1s", "app.startup_url must pass within this.",
     READ(read_duration(s.startup_timeout, v, 1ms))},

    {"liveness.give_up_after", "DURATION", "10m",
     "Dead once the liveness route (liveness.url, or else app.url) has not passed for this long, plus up to "
     "a quarter at random, unless an outage or a queue is proven. May be off. If neither this nor "
     "liveness.url is set, an error from app.url counts as a pass.",
     READ(read_duration(s.limits.give_up_after, v, 1s))},
    {"liveness.hung_after", "DURATION", "30s", "Limit with no sign of life.",
     READ(read_duration(s.limits.hung_after, v, 1s))},
    {"liveness.stuck_after", "DURATION", "3m", "Limit with signs of life but no progress.",
     READ(read_duration(s.limits.stuck_after, v, 1s))},
    {"liveness.start_within", "DURATION", "5m",
     "Limit with no listener, or with a new one that has made no progress yet.",
     READ(read_duration(s.limits.start_within, v, 1s))},
    {"liveness.dependency_ports", "PORTS", "5432,6432,3306",
     "An app waiting on one of these is not to blame. database.url adds its own port. May be none.",
     READ(read_port(s.dependency_ports, v)), list},
    {"liveness.url", "URL", "",
     "The app's own liveness endpoint. Prompt failures for hung_after are honoured unless a service is to "
     "blame.",
     READ(read_url(s.liveness_url, v))},
    {"liveness.headers", "HEADER", "", "Headers for liveness.url.", READ(read_header(s.liveness_headers, v)),
     headers},
    {"liveness.interval", "DURATION", "", "How often the liveness route is asked. Without it, app.interval.",
     READ(read_duration(s.limits.liveness_interval, v, 1ms))},
    {"liveness.timeout", "DURATION", "",
     "An answer of the liveness route is prompt within this, and late after it. Without it, "
     "readiness.budget.",
     READ(read_duration(s.limits.liveness_timeout, v, 1ms))},
    {"liveness.initial_delay", "DURATION", "0s",
     "In observe mode, the time before the liveness route is first asked in a run of the app.",
     READ(read_duration(s.liveness_delay, v, 0s))},
    {"liveness.window", "DURATION", "",
     "How long the author's probe lets its route fail before a restart. Only after that may a request stay "
     "open past liveness.timeout. Without it, one always may.",
     READ(read_duration(s.limits.window, v, 1ms))},
    {"liveness.injected_window", "DURATION", "55s",
     "From the first failed probe of the sidecar to the one at which the kubelet restarts the app.",
     READ(read_duration(s.limits.injected_window, v, 1ms))},
    {"liveness.unready_after", "DURATION", "off",
     "Dead when the app has been failing, waiting or stalled this long, plus up to a quarter at random, "
     "while the sidecar's own database check passes.",
     READ(read_duration(s.limits.unready_after, v, 1s))},
    {"liveness.unanswered_after", "DURATION", "off",
     "Dead when clients have gone unanswered this long, although the liveness route passes.",
     READ(read_duration(s.limits.unanswered_after, v, 1s))},
    {"liveness.stacks", "RUNTIME", "off",
     "jvm, go, python or node: log a dead app's stacks before its restart. Needs what inject --stacks adds.",
     READ(read_choice(s.stacks, v == "false" ? "off" : v, {"off", "jvm", "go", "python", "node"}))},
    {"liveness.slots_url", "URL", "", "The app's Prometheus page, for slots_metric.",
     READ(read_http_url(s.slots_url, v))},
    {"liveness.slots_metric", "NAME", "",
     "The app's gauge of requests in flight. Dead when it counts for stuck_after what no connection holds.",
     read_metric},

    {"readiness.budget", "DURATION", "800ms",
     "/readyz answers within this. Keep it inside the probe's timeout.",
     READ(read_duration(s.limits.budget, v, 1ms))},
    {"readiness.initial_delay", "DURATION", "0s",
     "In observe mode, the time before app.url is first asked in a run of the app.",
     READ(read_duration(s.readiness_delay, v, 0s))},
    {"readiness.max_age", "DURATION", "1s", "An answer this fresh is reused.",
     READ(read_duration(s.max_age, v, 0s))},
    {"readiness.max_lag", "DURATION", "off", "Busy above this loop lag.",
     READ(read_duration(s.limits.max_lag, v, 1ms))},
    {"readiness.max_wait", "DURATION", "off",
     "Unready while a new request would wait longer than this. /readyz then answers at once, and app.url is "
     "asked every app.interval.",
     READ(read_duration(s.limits.max_wait, v, 1ms))},
    {"readiness.failure_threshold", "COUNT", "1",
     "With max_wait: unready after this many failures of app.url in a row.",
     READ(read_count(s.limits.failure_threshold, v))},
    {"readiness.success_threshold", "COUNT", "1",
     "With max_wait: ready again after this many passes in a row.",
     READ(read_count(s.limits.success_threshold, v))},
    {"readiness.on_database_outage", "POLICY", "follow_app",
     "follow_app, unready, or stay_ready (only for a pod that was ready and an outage that the sidecar's own "
     "check confirms).",
     READ(read_choice(s.limits.on_database_outage, v, {"follow_app", "unready", "stay_ready"}))},
    {"readiness.peers", "NAME[:PORT]", "",
     "A DNS name for all replicas. A busy pod drains only while they have room. The port defaults to "
     "listen's.",
     read_peers},

    {"database.url", "URL", "",
     "A PostgreSQL connection string, as libpq or the app's driver takes it. Other processes can read a "
     "flag: prefer the variable.",
     READ(s.database.emplace(parse_database_url(v)).masked)},
    {"database.url_file", "FILE", "", "A file that holds database.url, read again when it changes.",
     READ(read_text(s.database_url_file, v))},
    {"database.writable", "BOOL", "false", "A replica or a read-only server counts as an outage.",
     READ(read_choice(s.database_writable, v, {"false", "true"}))},
    {"database.interval", "DURATION", "5s", "Between checks, while checks are needed.",
     READ(read_duration(s.database_interval, v, 10ms))},

    {"lag.interval", "DURATION", "",
     "Measures lag with a canary, an empty connection, this often. Without it or off, lag comes from how "
     "soon requests are read. max_lag and lag.url need it, and make its default 500ms.",
     READ(read_duration(s.lag_interval, v, 1ms))},
    {"lag.url", "URL", "",
     "A cheap path. Lag is then measured on a kept-alive connection, without the accept queue.",
     READ(read_http_url(s.lag_url, v))},

    {"log.level", "LEVEL", "info", "debug, info, warn or error.",
     READ(read_choice(s.log_level, v == "warning" ? "warn" : v, {"debug", "info", "warn", "error"}))},
    {"log.format", "FORMAT", "text", "text or json.", READ(read_choice(s.log_format, v, {"text", "json"}))},
});

}  // namespace

std::string Setting::flag() const {
  std::string name = fmt::format("--{}", key);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string Setting::variable() const {
  std::string name = "STILLALIVE_";
  for (const char letter : key) name += letter == '.' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

std::span<const Setting> settings_table() { return table; }

const Setting* find_setting(std::string_view key) {
  const auto* found = std::ranges::find(table, key, &Setting::key);
  return found == table.end() ? nullptr : found;
}

}  // namespace stillalive

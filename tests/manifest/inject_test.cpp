#include <catch2/catch.hpp>

#include "base/format.hpp"
#include "base/version.hpp"
#include "inject/obstacles.hpp"
#include "manifest/sidecar.hpp"
#include "settings/load.hpp"
#include "settings/table.hpp"
#include "support.hpp"

using namespace stillalive;
using namespace stillalive::manifest;
using Catch::Contains;
using Catch::StartsWith;

namespace {

constexpr auto live = "livenessProbe: {httpGet: {port: 80}}";

// A Pod with one container, "app". Both arguments are entries of a flow map.
std::string pod(const std::string& container, const std::string& spec = "") {
  return fmt::format("kind: Pod\nmetadata: {{name: p}}\nspec: {{containers: [{{name: app, {}}}], {}}}\n",
                     container, spec);
}

Value spec_of(const std::string& text) {
  const Value object = documents(text).children.front();
  return object["kind"].text == "Pod" ? object["spec"] : object["spec"]["template"]["spec"];
}

Value app_of(const std::string& text, size_t index = 0) {
  return spec_of(text)["containers"].items().at(index);
}
Value sidecar_of(const std::string& text) { return spec_of(text)["initContainers"].items().at(0); }

std::string flags(const Value& sidecar) {
  std::string all;
  for (const Value& flag : sidecar["args"].items()) all += (all.empty() ? "" : " ") + flag.text;
  return all;
}

Settings effective(const Value& container) {
  const Sidecar sidecar = read_sidecar(container).value();
  SettingsInput input;
  for (const auto& [key, values] : sidecar.settings) input.flags[find_setting(key)->flag()] = values;
  return load_settings(input);
}

// What the sidecar asks, without when.
std::string routes(const Value& sidecar) {
  const Settings settings = effective(sidecar);
  std::string all;
  const auto add = [&](const char* section, const std::optional<Url>& url, const Headers& headers) {
    if (url) all += fmt::format(" --{}.url={}", section, url->masked());
    for (const auto& [name, value] : headers)
      all += fmt::format(" --{}.headers={}: {}", section, name, value);
  };
  add("app", settings.app_url, settings.app_headers);
  for (const auto port : settings.app_ports) all += fmt::format(" --app.ports={}", port);
  add("liveness", settings.liveness_url, settings.liveness_headers);
  return all.substr(1);
}

std::string setting(const std::string& text, const std::string& key) {
  const auto shown = effective(sidecar_of(text)).shown.at(key);
  std::string all;
  for (const auto& value : shown) all += (all.empty() ? "" : ",") + value;
  return all;
}

std::string probed(const std::string& liveness, const std::string& readiness) {
  return pod(fmt::format("livenessProbe: {{{}}}, readinessProbe: {{{}}}", liveness, readiness));
}

InjectOptions with(const std::vector<std::string>& assignments, InjectOptions options = {}) {
  add_overrides(options, assignments);
  return options;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("the probes go to the sidecar, and the sidecar asks what they asked") {
  const auto [text, notes] = run(fixture("deployment.yaml"));
  CHECK(notes.empty());
  CHECK(routes(sidecar_of(text)) ==
        "--app.url=http://192.0.2.1:3000/api/health/live --app.headers=Host: shop.example --app.ports=9090 "
        "--liveness.url=http://192.0.2.1:3000/api/health/live");
  CHECK(setting(text, "app.probes") == "liveness,readiness");
  CHECK(setting(text, "annotations") ==
        sidecar_of(text)["volumeMounts"].items().at(0)["mountPath"].text + "/" +
            spec_of(text)["volumes"].items().at(0)["downwardAPI"]["items"].items().at(0)["path"].text);
  CHECK(sidecar_of(text)["image"].text == fmt::format("stillalive:{}", version()));
  CHECK(sidecar_of(text)["restartPolicy"].text == "Always");
  CHECK(app_of(text)["readinessProbe"] ==
        Value::parse("{httpGet: {path: /readyz/redirect, port: 17070, httpHeaders: [{name: Host, value: "
                     "shop.example}]}, periodSeconds: 15, timeoutSeconds: 2}"));
  CHECK(app_of(text)["livenessProbe"] ==
        Value::parse("{httpGet: {path: /livez/redirect, port: 17070}, periodSeconds: 30, timeoutSeconds: 3, "
                     "failureThreshold: 4}"));
  CHECK(setting(text, "liveness.window") == "1m1s");
  CHECK(setting(text, "liveness.injected_window") == "1m30s");
  CHECK_FALSE(spec_of(text).find("shareProcessNamespace"));
  CHECK_THAT(text, Contains("path: /readyz/redirect  # runs SELECT 1\n") &&
                       Contains("path: '/livez/redirect'\n") &&
                       Contains("# Only the app, for now.\n      containers:"));
}

TEST_CASE("a frozen sidecar is restarted before the app's liveness probe can run out") {
  const std::string text = run(pod(live)).text;
  const auto number = [](const Value& container, const char* key) {
    return std::stoi(container["livenessProbe"][key].text);
  };
  const Value sidecar = sidecar_of(text), app = app_of(text);
  const int period = number(sidecar, "periodSeconds"), timeout = number(sidecar, "timeoutSeconds");
  const int found_within =
      period + std::max(period, timeout) * (number(sidecar, "failureThreshold") - 1) + timeout;
  constexpr int kill_and_start = 5;
  CHECK(found_within + kill_and_start <=
        number(app, "periodSeconds") * (number(app, "failureThreshold") - 1));
  CHECK(timeout > number(app, "timeoutSeconds"));
  CHECK(60 / period + 60 / number(app, "periodSeconds") <= 18);  // probes a minute
  CHECK_FALSE(sidecar.find("startupProbe"));
}

TEST_CASE("remove gives back the same bytes, whatever the line ends") {
  std::string text = fixture(GENERATE("deployment.yaml", "deployment.json", "kinds.yaml"));
  const std::string line_end = GENERATE("\n", "\r\n", "\r");
  for (size_t at = 0; (at = text.find('\n', at)) != text.npos; at += line_end.size())
    text.replace(at, 1, line_end);
  if (GENERATE(false, true)) text.resize(text.size() - line_end.size());
  const std::string injected = run(text, {.peers = text.find("List") == text.npos, .process = "node"}).text;
  CHECK(injected != text);
  CHECK(undo(injected) == text);
  if (line_end == "\r\n") CHECK(std::ranges::count(injected, '\r') == std::ranges::count(injected, '\n'));
}

// The files are what those releases wrote. They must never be regenerated.
TEST_CASE("what an earlier release injected is wired well, and can be removed to the byte") {
  const std::string stored = fixture(GENERATE("format-1.yaml", "injected-by-0.2.0.yaml"));
  CHECK_THAT(findings(stored), !Contains("miswired"));
  CHECK(undo(stored) == fixture("deployment.yaml"));
  CHECK(undo(run(stored).text) == fixture("deployment.yaml"));
}

TEST_CASE("injecting an earlier release's manifest again derives afresh all that its user did not set") {
  const auto [name, options] = GENERATE(table<std::string, InjectOptions>({
      {"format-1.yaml",
       {.peers = true, .process = "node server.js", .secret_name = "shop", .secret_key = "url"}},
      {"format-1-observing.yaml", {.add_liveness = true}},
      {"format-1-enforcing.yaml", {.add_liveness = true}},
      {"injected-by-0.2.0.yaml", with({"liveness.hung_after=1m"}, {.shed = true})},
  }));
  CAPTURE(name);
  const std::string stored = fixture(name), upgraded = run(stored).text,
                    fresh = run(undo(stored), options).text;
  CHECK(json(spec_of(upgraded)["containers"]).find("/livez/redirect") != std::string::npos);
  CHECK(spec_of(upgraded)["containers"] == spec_of(fresh)["containers"]);
  Value sidecar = sidecar_of(upgraded), expected = sidecar_of(fresh);
  for (Value* each : {&sidecar, &expected}) std::ranges::sort(each->find("args")->children, {}, &Value::text);
  CHECK(flags(sidecar) == flags(expected));
  CHECK(sidecar == expected);
  CHECK(run(upgraded).text == upgraded);
}

TEST_CASE("what the user tuned in an earlier release's manifest stays") {
  const std::string tuned =
      replaced(replaced(replaced(fixture("injected-by-0.2.0.yaml"), "give-up-after=10m", "give-up-after=1h"),
                        "lag.interval=1s", "lag.interval=2s"),
               "failureThreshold: 14", "failureThreshold: 25");
  const std::string text = run(tuned).text;
  CHECK(setting(text, "liveness.give_up_after") == "1h");
  CHECK(setting(text, "lag.interval") == "2s");
  CHECK(setting(text, "liveness.injected_window") == "2m");
  CHECK(findings(text).empty());
}

TEST_CASE("no image of an earlier release gets the flags of this one") {
  for (const auto* image : {"registry.example/stillalive:0.1.0", "stillalive:0.2.0@sha256:00"})
    CHECK_THROWS_WITH(checked_image(image), Contains("later image"));
  const std::string stored = replaced(fixture("injected-by-0.2.0.yaml"), "stillalive:0.2.0", "r.example/s:7");
  CHECK(run(stored).text == stored);
  CHECK_THAT(run(stored).notes, Contains("with --image"));
  CHECK(sidecar_of(run(stored, {.image = "new:2"}).text)["image"].text == "new:2");
}

TEST_CASE("keys that a later release adds to the annotation are kept") {
  const std::string text = run(pod(live)).text;
  const std::string later = replaced(replaced(text, R"("format": 1,)", R"("format": 1, "a": 2,)"),
                                     R"("port": 17070,)", R"("port": 17070, "b": 3,)");
  CHECK_THAT(run(later).text, Contains(R"("a": 2)") && Contains(R"("b": 3)"));
}

TEST_CASE("an annotation that is damaged or from a later release stops the run") {
  const std::string stored = fixture("format-1.yaml");
  CHECK_THROWS_WITH(undo(replaced(stored, "\"format\": 1", "\"format\": 2")),
                    StartsWith("f:15:") && Contains("later release"));
  CHECK_THROWS_WITH(undo(replaced(stored, "\"format\": 1", "[")), StartsWith("f:15:") && Contains("damaged"));
}

TEST_CASE("every kind of workload gets a sidecar") {
  const std::string text = run(fixture("kinds.yaml")).text;
  size_t count = 0;
  const std::string meaning = json(documents(text));
  for (size_t at = 0; (at = meaning.find("\"--probes.host=", at + 1)) != meaning.npos;) ++count;
  CHECK(count == 6);
  CHECK_THAT(text, Contains("spec: *spec"));
  CHECK(findings(text).empty());
}

TEST_CASE("a probe shared through an alias or a merge is split, and its other users keep their meaning") {
  const std::string before = fixture("aliases.yaml"), after = run(before).text;
  CHECK(app_of(after)["readinessProbe"]["httpGet"]["path"].text == "/readyz/redirect");
  CHECK(app_of(after)["livenessProbe"]["httpGet"]["path"].text == "/livez/redirect");
  CHECK(app_of(after)["startupProbe"] == app_of(before)["startupProbe"]);
  CHECK(app_of(after)["lifecycle"] == app_of(before)["lifecycle"]);
  CHECK_THAT(after, Contains("labels: *labels") && Contains("livenessProbe:  # the same"));
  CHECK(documents(undo(after)) == documents(before));
}

TEST_CASE("each app container gets its own sidecar and port, after the init containers") {
  const std::string text = run(fixture("aliases.yaml")).text;
  const auto inits = spec_of(text)["initContainers"].items();
  REQUIRE(inits.size() == 3);
  CHECK(routes(inits[1]) == "--app.url=https://192.0.2.1:8443/health");
  CHECK(routes(inits[2]) ==
        "--app.url=grpc://192.0.2.1:50051/feed.v1.Feed --liveness.url=tcp://192.0.2.1:50051");
  CHECK(inits[2]["env"].items().back() == Value::parse("{name: STILLALIVE_LISTEN, value: ':17071'}"));
  CHECK(app_of(text, 1)["livenessProbe"]["httpGet"]["port"].text == "17071");

  const std::string one_left = run(text, {.remove = true, .containers = {"api"}}).text;
  CHECK(spec_of(one_left)["initContainers"].items().back()["name"].text == "stillalive-2");
  CHECK(findings(one_left).find("miswired") == std::string::npos);
  CHECK(documents(undo(one_left)) == documents(fixture("aliases.yaml")));
}

TEST_CASE("the sidecar's routes follow from the probes") {
  const auto [probes, expected] = GENERATE(table<std::string, std::string>({
      {"livenessProbe: {httpGet: {port: 80.0}, periodSeconds: 5.0}", "--app.url=http://192.0.2.1:80/"},
      {"livenessProbe: {httpGet: {port: 80, path: up}}", "--app.url=http://192.0.2.1:80/up"},
      {"livenessProbe: {tcpSocket: {port: 80}}, ports: [{containerPort: 53, protocol: UDP}]",
       "--app.url=tcp://192.0.2.1:80"},
      {"readinessProbe: {httpGet: {port: 80}}, livenessProbe: {tcpSocket: {port: 80}}",
       "--app.url=http://192.0.2.1:80/ --liveness.url=tcp://192.0.2.1:80"},
      {"readinessProbe: {tcpSocket: {port: 80}}, livenessProbe: {tcpSocket: {port: 80}}",
       "--app.url=tcp://192.0.2.1:80"},
      {"readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: b}]}}, livenessProbe: {httpGet: "
       "{port: 80}}",
       "--app.url=http://192.0.2.1:80/ --app.headers=A: b --liveness.url=http://192.0.2.1:80/"},
      {"readinessProbe: {httpGet: {port: 80}}, livenessProbe: {httpGet: {port: 81, path: /l, httpHeaders: "
       "[{name: A, value: b}]}}",
       "--app.url=http://192.0.2.1:80/ --liveness.url=http://192.0.2.1:81/l --liveness.headers=A: b"},
      {"readinessProbe: {exec: {command: [ok]}}, livenessProbe: {grpc: {port: 80}}",
       "--app.url=grpc://192.0.2.1:80/"},
  }));
  CHECK(routes(sidecar_of(run(pod(probes)).text)) == expected);
}

TEST_CASE("the sidecar's timing follows from the probes") {
  const std::string http = "httpGet: {port: 80}, ", tcp = "tcpSocket: {port: 80}, ",
                    exec = "exec: {command: [ok]}";
  const auto [liveness, readiness, key, expected] =
      GENERATE_COPY(table<std::string, std::string, std::string, std::string>({
          {http + "periodSeconds: 7", http + "periodSeconds: 90", "app.interval", "1m30s"},
          {http + "periodSeconds: 7", exec, "app.interval", "7s"},
          {http + "periodSeconds: 7", http, "liveness.interval", "7s"},
          {http + "timeoutSeconds: 4", http, "liveness.timeout", "4s"},
          {http, http + "timeoutSeconds: 60", "readiness.budget", "1m"},
          {http, http + "timeoutSeconds: 29", "liveness.hung_after", "30s"},
          {http, http + "timeoutSeconds: 30", "liveness.hung_after", "31s"},
          {tcp, http, "liveness.hung_after", "3m"},
          {http, tcp, "liveness.hung_after", "30s"},
          {http, exec, "app.probes", "liveness"},
          {http + "initialDelaySeconds: 4", http, "liveness.initial_delay", "4s"},
          {http, http + "initialDelaySeconds: 4", "readiness.initial_delay", "4s"},
          {http, http, "liveness.window", "21s"},
          {http, http, "liveness.injected_window", "1m"},
          {tcp, http, "liveness.injected_window", "55s"},
          {http, http + "periodSeconds: 1", "readiness.max_age", "500ms"},
          {http, http + "periodSeconds: 2", "readiness.max_age", "1s"},
          {http + "initialDelaySeconds: 270", http, "liveness.start_within", "5m"},
          {http + "initialDelaySeconds: 271", http, "liveness.start_within", "5m1s"},
      }));
  CAPTURE(liveness, readiness, key);
  CHECK(setting(run(probed(liveness, readiness), {.observe = GENERATE(false, true)}).text, key) == expected);
}

TEST_CASE(
    "for any timing the settings are valid, and the window is the shortest that covers the author's and 55 "
    "s") {
  const int64_t period = GENERATE(1, 10, 86401, INT32_MAX),
                timeout = GENERATE(1, 6, 30, 180, 86400, INT32_MAX);
  const int64_t failures = GENERATE(1, 5, 7, INT32_MAX);
  const std::string probe = fmt::format(
      "httpGet: {{port: 80}}, initialDelaySeconds: {0}, periodSeconds: {0}, timeoutSeconds: {1}, "
      "failureThreshold: {2}, terminationGracePeriodSeconds: 7",
      period, timeout, failures);
  const std::string original =
      pod(fmt::format("startupProbe: {{{0}}}, livenessProbe: {{{0}}}, readinessProbe: {{{0}}}", probe));
  CAPTURE(probe);
  const auto [text, notes] = run(original);
  REQUIRE(notes.empty());
  const Value app = app_of(text);
  const int64_t window = std::max<int64_t>(55, std::max(period, timeout) * (failures - 1) + timeout);
  const int64_t threshold = std::stoi(app["livenessProbe"]["failureThreshold"].text);
  const int64_t wired_period = std::stoi(app["livenessProbe"]["periodSeconds"].text);
  CHECK(wired_period == std::min<int64_t>(std::max<int64_t>({period, timeout + 2, 5}), INT32_MAX));
  CHECK(((threshold - 1) * wired_period >= window || threshold == INT32_MAX));
  CHECK((threshold - 2) * wired_period < window);
  CHECK(effective(sidecar_of(text)).limits.injected_window == capped_seconds((threshold - 1) * wired_period));
  CHECK(std::stoi(app["livenessProbe"]["initialDelaySeconds"].text) == period);
  CHECK(app["livenessProbe"]["terminationGracePeriodSeconds"].text == "7");
  CHECK(app["startupProbe"] == app_of(original)["startupProbe"]);
  CHECK(std::stoi(app["readinessProbe"]["timeoutSeconds"].text) == std::min<int64_t>(timeout + 1, INT32_MAX));
  CHECK(run(text).text == text);
  CHECK(undo(text) == original);
}

TEST_CASE("an app with no liveness probe gets one only when asked, with the timing of readiness") {
  const std::string original = pod(
      "readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 9, periodSeconds: 30, timeoutSeconds: 2}");
  const auto [text, notes] = run(original);
  CHECK_FALSE(app_of(text).find("livenessProbe"));
  CHECK(setting(text, "app.probes") == "readiness");
  CHECK_THAT(notes, Contains("--add-liveness"));

  const std::string added =
      run(GENERATE_COPY(as<std::string>{}, original, text), {.add_liveness = true}).text;
  CHECK(app_of(added)["livenessProbe"] ==
        Value::parse(
            "{httpGet: {path: /livez/redirect, port: 17070}, initialDelaySeconds: 9, periodSeconds: 30, "
            "timeoutSeconds: 4, failureThreshold: 4}"));
  CHECK(setting(added, "liveness.timeout") == "2s");
  CHECK(run(added).text == added);
  CHECK(run(added).notes.empty());
  CHECK(app_of(run(run(added, {.observe = true}).text).text) == app_of(added));
  CHECK(undo(added) == original);
}

TEST_CASE("a tcpSocket liveness probe is said to be stricter, unless readiness is to judge instead") {
  const std::string tcp = "tcpSocket: {port: 80}, initialDelaySeconds: 20";
  const std::string original = probed(tcp, "httpGet: {port: 80}, periodSeconds: 30");
  const auto [text, notes] = run(original);
  CHECK_THAT(notes, Contains("stricter now"));

  const Outcome added = run(GENERATE_COPY(as<std::string>{}, original, text), {.add_liveness = true});
  CHECK(added.notes.empty());
  CHECK(routes(sidecar_of(added.text)) == "--app.url=http://192.0.2.1:80/");
  CHECK(setting(added.text, "liveness.hung_after") == "30s");
  CHECK(setting(added.text, "liveness.interval") == "30s");
  CHECK(app_of(added.text)["livenessProbe"]["failureThreshold"].text == "4");
  CHECK(app_of(added.text)["livenessProbe"]["initialDelaySeconds"].text == "20");
  CHECK(undo(added.text) == original);

  for (const auto* readiness : {"exec: {command: [ok]}", "tcpSocket: {port: 80}"})
    CHECK_THAT(run(probed(tcp, readiness), {.add_liveness = true}).notes,
               Contains("--add-liveness has no effect"));
  CHECK(run(fixture("deployment.yaml"), {.add_liveness = true}).text == run(fixture("deployment.yaml")).text);
}

TEST_CASE("what --set names beats what the probes give, even after they have changed") {
  const std::string original = probed("httpGet: {port: 80}, periodSeconds: 7",
                                      "httpGet: {port: 80, httpHeaders: [{name: A, value: b}]}");
  const std::string observing =
      run(original, with({"liveness.interval=7s", "app.headers=X: $(POD_IP)", "app.headers=Y: a=b,c",
                          "liveness.url=", "app.ports=81,82", "app.ports=83"},
                         {.observe = true}))
          .text;
  const std::string text =
      run(replaced(observing, "periodSeconds: 7", "periodSeconds: 8, timeoutSeconds: 2")).text;
  CHECK(routes(sidecar_of(text)) ==
        "--app.url=http://192.0.2.1:80/ --app.headers=X: $(POD_IP) --app.headers=Y: a=b,c --app.ports=81 "
        "--app.ports=82 "
        "--app.ports=83");
  CHECK(setting(text, "liveness.interval") == "7s");
  CHECK(setting(text, "liveness.timeout") == "2s");
}

TEST_CASE("--set takes the default of every setting that has one") {
  for (const Setting& each : settings_table()) {
    if (each.default_text.empty()) continue;
    const auto options = with({fmt::format("{}={}", each.key, each.default_text)});
    const std::string text = run(pod(live), options).text;
    CHECK(setting(text, std::string(each.key)) == each.default_text);
    CHECK(run(text).text == text);
  }
}

TEST_CASE("the rest of the pod follows a setting that it depends on") {
  const std::string original = fixture("deployment.yaml");
  CHECK(run(original, with({"listen=:9000", "mode=observe"})).text ==
        run(original, {.observe = true, .port = 9000}).text);
  CHECK(spec_of(run(original, with({"app.process=node"})).text)["shareProcessNamespace"].is_true());

  const std::string patient = run(run(original).text, with({"readiness.budget=2.5s"})).text;
  CHECK(app_of(patient)["readinessProbe"]["timeoutSeconds"].text == "4");
  CHECK(undo(patient) == original);

  const Value sidecar = sidecar_of(run(original, with({"database.url=postgresql://u:p$w@db/d"})).text);
  CHECK(sidecar["env"].items().back()["value"].text == "postgresql://u:p$$w@db/d");
  CHECK_THAT(flags(sidecar), !Contains("database"));
}

TEST_CASE("a bad --set is an error that names the cause and no value") {
  const auto [assignments, cause] = GENERATE(table<std::vector<std::string>, std::string>({
      {{"liveness.hung_afer=SECRET"}, "did you mean \"liveness.hung_after\"?"},
      {{"SECRET"}, "write KEY=VALUE"},
      {{"postgresql://u:SECRET@db/d?a=b"}, "not a key"},
      {{"liveness="}, "a section"},
      {{"liveness.hung_after=5"}, "has no unit"},
      {{"liveness.hung_after="}, "has no value"},
      {{"liveness.hung_after=1m", "liveness.hung_after=2m"}, "repeated key"},
      {{"liveness.hung_after=5m"}, "shorter than liveness.hung_after"},
      {{"liveness.unready_after=5m"}, "no effect on its own"},
      {{"app.url="}, "app.url is required"},
      {{"app.headers=A: SECRET\nB: c"}, "line break"},
      {{"app.process=SECRET\xff"}, "not valid UTF-8"},
      {{"database.url_file=postgresql://u:SECRET@db/d"}, "holds a connection string"},
      {{"database.url_file=/url", "database.url=postgresql://u:SECRET@db/d"}, "both set"},
      {{"listen=127.0.0.1:9000"}, "write :PORT"},
  }));
  CHECK_THROWS_WITH(run(pod(live), with(assignments)),
                    StartsWith("--set: ") && Contains(cause) && !Contains("SECRET"));
}

TEST_CASE("the sidecar has a user of its own only where the pod's is root") {
  const auto context = [](const std::string& spec) {
    return sidecar_of(run(pod(live, spec)).text)["securityContext"];
  };
  for (const auto* spec : {"", "securityContext: {runAsUser: 1000}"}) {
    CHECK(context(spec)["runAsNonRoot"].is_true());
    CHECK_FALSE((context(spec)["runAsUser"] || context(spec)["runAsGroup"]));
  }
  CHECK(context("securityContext: {runAsUser: 0}")["runAsUser"].text == "65532");
}

TEST_CASE(
    "the sidecar has a CPU limit where every other container has one, in their ratio if that leaves room") {
  const auto [app, init, limit] = GENERATE(table<std::string, std::string, std::string>({
      {"requests: {cpu: 100m}, limits: {cpu: 1}", "limits: {cpu: 1}", "100m"},
      {"requests: {cpu: 500m}, limits: {cpu: 1}", "limits: {cpu: 1}", "50m"},
      {"requests: {cpu: 1m}, limits: {cpu: 1}", "limits: {cpu: 1}", "200m"},
      {"requests: {cpu: 100m}, limits: {cpu: 1}", "", ""},
  }));
  const std::string text = run(pod(fmt::format("{}, resources: {{{}}}", live, app),
                                   fmt::format("initContainers: [{{name: i, resources: {{{}}}}}]", init)))
                               .text;
  const Value resources = spec_of(text)["initContainers"].items().at(1)["resources"];
  CHECK(resources["requests"]["cpu"].text == "10m");
  CHECK(resources["limits"]["cpu"].text == limit);
}

TEST_CASE(
    "GKE's health check is a concern only behind an Ingress that may be GKE's and has none of its own") {
  CHECK(may_infer_health_check({"kind: Pod\n", "kind: Ingress\r\n"}));
  CHECK(may_infer_health_check({R"({"kind": "Ingress", "kubernetes.io/ingress.class": "gce"})"}));
  CHECK(may_infer_health_check({"cloud.google.com/neg: '{}'"}));
  CHECK_FALSE(may_infer_health_check({"kind: IngressRoute\npolicyTypes: [Ingress]\nkind"}));
  CHECK_FALSE(may_infer_health_check({"kind: Ingress\ningressClassName: nginx\n"}));
  CHECK_FALSE(may_infer_health_check({"kind: Ingress\n", "cloud.google.com/backend-config: '{}'"}));
}

TEST_CASE("paths and headers reach the sidecar as the text that they were") {
  const std::string text =
      GENERATE("$(POD_IP)", "$$(X) $", "a: b # c", "\"it's\" \\n", "[a, b]", "é🛒\u2028x", "*a &b !c");
  const std::string probe = fmt::format(
      "livenessProbe: {{httpGet: {{port: 80, path: {0}, httpHeaders: [{{name: X, value: {0}}}]}}}}",
      json(Value::string(text)));
  const std::string injected = run(pod(probe)).text;
  const Value container = sidecar_of(injected);
  CHECK(effective(container).app_headers == Headers{{"X", text}});
  CHECK(effective(container).app_url->target == read_probes(app_of(pod(probe))).liveness->path);
  CHECK(documents(undo(injected)) == documents(pod(probe)));
}

TEST_CASE("of a repeated key the last counts, in a small map and in a large one") {
  std::string entries = "livenessProbe: {httpGet: {port: 79}}, ";
  const int others = GENERATE(0, 20);
  for (int i = 0; i < others; ++i) entries += fmt::format("k{}: v, ", i);
  CHECK(routes(sidecar_of(run(pod(entries + live)).text)) == "--app.url=http://192.0.2.1:80/");
}

TEST_CASE("the pod keeps its QoS class") {
  const auto resources = [](const std::string& app, const std::string& spec = "") {
    return sidecar_of(run(pod(fmt::format("{}, resources: {{{}}}", live, app), spec)).text)["resources"];
  };
  const auto is_guaranteed = [](const Value& each) {
    return each["limits"]["cpu"] && each["limits"] == each["requests"];
  };
  CHECK_FALSE(resources(""));
  CHECK_FALSE(resources("limits: {nvidia.com/gpu: 1}, requests: {cpu: 0}"));
  CHECK_FALSE(resources("requests: {cpu: 1}", "resources: {limits: {cpu: 1}}"));
  CHECK(is_guaranteed(resources("limits: {cpu: 1, memory: 1Gi}")));
  CHECK(is_guaranteed(resources("limits: {cpu: 0.3, memory: 1Gi}, requests: {cpu: 300m, memory: 1024Mi}")));
  for (const auto* burstable :
       {"limits: {cpu: 1, memory: 1Gi}, requests: {memory: 1G}", "limits: {memory: 1Gi}"}) {
    CHECK(resources(burstable)["requests"]["cpu"]);
    CHECK_FALSE(is_guaranteed(resources(burstable)));
  }
}

TEST_CASE("what cannot be done safely is left unchanged, with the reason") {
  const auto [text, reason] = GENERATE(table<std::string, std::string>({
      {pod("image: app"), "no liveness or readiness probe"},
      {pod("readinessProbe: {httpGet: {port: 80}}, livenessProbe: {exec: {command: [ok]}}"), "exec probe"},
      {pod(live, "hostNetwork: true"), "--port"},
      {pod(std::string(live) + ", ports: [{containerPort: 17070}]"), "port 17070 is already in use"},
      {pod("livenessProbe: {httpGet: {port: 17070}}"), "port 17070 is already in use"},
      {pod("livenessProbe: {httpGet: {port: web}}"), "names a port"},
      {pod("livenessProbe: {httpGet: {port: 80, host: localhost}}"), "outside the pod"},
      {pod("livenessProbe: {httpGet: {port: 80}, periodSeconds: 5s}"), "not a whole number"},
      {pod("livenessProbe: {periodSeconds: 5}"), "exactly one of"},
      {pod(R"(livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: "a\nb"}]}})"),
       "would not start"},
      {pod("livenessProbe: {httpGet: {port: 80}, <<: {httpGet: {port: 81}}}"), "parsers differ"},
      {pod("livenessProbe: {httpGet: {port: !!int '80'}}"), "YAML tag"},
      {pod("livenessProbe: {httpGet: {port: 80, protocol: HTTP2}}"), "does not know: protocol"},
      {pod("livenessProbe: {httpGet: {port: 80, scheme: H2C}}"), "does not know: H2C"},
      {pod("livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, valueFrom: {}}]}}"),
       "does not know: valueFrom"},
      {pod("livenessProbe: {tcpSocket: {port: 80}, periodMilliseconds: 5}"),
       "does not know: periodMilliseconds"},
      {pod(std::string(live) + ", readinessProbe: {grpc: {port: 80, mode: TLS}}"), "does not know: mode"},
      {pod(live, "os: {name: windows}"), "only on Linux"},
      {pod(live, "initContainers: [{name: s, image: stillalive, args: [run]}]"), "did not write"},
      {pod(live, "initContainers: none"), "not a list"},
  }));
  const Outcome outcome = run(text);
  CHECK(outcome.text == text);
  CHECK_THAT(outcome.notes, Contains("left unchanged") && Contains(reason));
}

TEST_CASE("options that would break the pod are refused") {
  CHECK_THAT(run(pod(live, "restartPolicy: Never"), {.plain_container = true}).notes,
             Contains("from finishing"));
  CHECK_THAT(run(pod(live, "hostPID: true"), {.process = "node"}).notes, Contains("hostPID"));
  CHECK_THAT(run(run(pod(live)).text, {.port = 9000}).notes, Contains("use --remove"));
}

TEST_CASE("with hostNetwork and a chosen port, a probe of loopback is kept") {
  const std::string text =
      run(pod("livenessProbe: {httpGet: {port: 80, host: 127.0.0.1}}", "hostNetwork: true"), {.port = 9000})
          .text;
  CHECK(routes(sidecar_of(text)) == "--app.url=http://127.0.0.1:80/");
  CHECK(app_of(text)["livenessProbe"]["httpGet"] == Value::parse("{path: /livez, port: 9000}"));
}

TEST_CASE("an app that is a native sidecar is watched only when named, from before it starts") {
  const std::string text =
      pod("image: app", fmt::format("initContainers: [{{name: proxy, restartPolicy: Always, {}}}]", live));
  CHECK_THAT(run(text).notes, Contains("--container"));
  CHECK(sidecar_of(run(text, {.containers = {"proxy"}}).text)["name"].text == "stillalive");
}

TEST_CASE("a plain container goes last, so that the app stays the default container") {
  const std::string text = run(pod(live), {.plain_container = true}).text;
  CHECK(app_of(text, 1)["name"].text == "stillalive");
  CHECK_FALSE(app_of(text, 1).find("restartPolicy"));
  CHECK_FALSE(spec_of(text).find("initContainers"));
}

TEST_CASE("observe leaves the app alone, and the two modes lead to each other") {
  const std::string original = fixture("deployment.yaml");
  const std::string observing = run(original, {.observe = true}).text, enforcing = run(original).text;
  CHECK(app_of(observing) == app_of(original));
  CHECK_THAT(flags(sidecar_of(observing)), Contains("--mode=observe"));
  CHECK(run(observing).text == enforcing);
  CHECK(run(enforcing, {.observe = true}).text == observing);
}

TEST_CASE("a probe that was changed while observing is the one that counts") {
  const std::string observing = run(pod(live), {.observe = true}).text;
  const std::string enforcing = run(replaced(observing, "{port: 80}", "{port: 81}")).text;
  CHECK(routes(sidecar_of(enforcing)) == "--app.url=http://192.0.2.1:81/");
  CHECK(undo(enforcing) == pod("livenessProbe: {httpGet: {port: 81}}"));
}

TEST_CASE("injecting again changes what the options name, and keeps what the user has tuned") {
  std::string tuned =
      run(fixture("deployment.yaml"), {.image = "old:1", .secret_name = "db", .secret_key = "url"}).text;
  tuned = replaced(replaced(tuned, "- run\n", "- run\n            - --log.format=json\n"),
                   "failureThreshold: 4", "failureThreshold: 20");
  CHECK_THAT(findings(tuned), Contains("miswired"));
  tuned = run(tuned).text;
  CHECK(setting(tuned, "liveness.injected_window") == "9m30s");
  CHECK(setting(tuned, "log.format") == "json");
  CHECK(run(tuned).text == tuned);
  CHECK(run(tuned, {.image = "new:2"}).text == replaced(tuned, "old:1", "new:2"));
  CHECK(sidecar_of(tuned)["env"].items().back() ==
        Value::parse("{name: STILLALIVE_DATABASE_URL, valueFrom: {secretKeyRef: {name: db, key: url}}}"));
}

TEST_CASE("remove keeps later changes to readiness timing") {
  const std::string injected = run(fixture("deployment.yaml")).text;
  CHECK(undo(replaced(injected, "periodSeconds: 15", "periodSeconds: 2")) ==
        replaced(fixture("deployment.yaml"), "periodSeconds: 15", "periodSeconds: 2"));
}

TEST_CASE(
    "a readiness timeout that was changed after injecting becomes the author's, and tuned timing stays") {
  const std::string original = probed("httpGet: {port: 80}", "httpGet: {port: 80}, timeoutSeconds: 40");
  const std::string tuned = replaced(replaced(run(original).text, "timeoutSeconds: 41", "timeoutSeconds: 50"),
                                     "run, ", "run, --liveness.give-up-after=1h, ");
  const std::string text = run(tuned).text;
  CHECK(setting(text, "readiness.budget") == "50s");
  CHECK(setting(text, "liveness.hung_after") == "51s");
  CHECK(setting(text, "liveness.give_up_after") == "1h");
  CHECK(undo(tuned) == replaced(original, "40", "50"));
  CHECK(undo(text) == undo(tuned));
}

TEST_CASE("remove never leaves a probe that asks a sidecar that is gone") {
  const std::string renamed =
      replaced(run(fixture("deployment.yaml"), {.peers = true}).text, "- name: web", "- name: site");
  const Outcome outcome = run(renamed, {.remove = true});
  CHECK(outcome.text == renamed);
  CHECK_THAT(outcome.notes, Contains("would fail without it"));
  CHECK(run(renamed).text == renamed);
}

TEST_CASE("peers adds a headless Service that publishes unready pods, and names it to the sidecar") {
  const std::string text = run(fixture("deployment.yaml"), {.peers = true}).text;
  const Value service = documents(text).children.at(1);
  CHECK(service["spec"] == Value::parse("{clusterIP: None, publishNotReadyAddresses: true, selector: {app: "
                                        "shop}, ports: [{name: peers, port: 17070}]}"));
  CHECK_THAT(flags(sidecar_of(text)), Contains("--readiness.peers=" + service["metadata"]["name"].text));
  CHECK_THAT(run(pod(live), {.peers = true}).notes, Contains("no peers"));
}

TEST_CASE("a workload's name that no Service could have is made into one") {
  const std::string name = GENERATE(as<std::string>(), "3d.shop", std::string(70, 'x'));
  const std::string text =
      run(replaced(fixture("deployment.yaml"), "name: shop", "name: " + name), {.peers = true}).text;
  CHECK_THAT(documents(text).children.at(1)["metadata"]["name"].text,
             Catch::Matches("[a-z][-a-z0-9]{0,61}[a-z0-9]"));
}

TEST_CASE("a template is refused even when it happens to be valid YAML") {
  CHECK_THROWS_WITH(run(pod("image: '{{ .Values.image }}'")),
                    StartsWith("f:3:") && Contains("helm template"));
  CHECK_THROWS_WITH(run("kind: Secret\nmetadata:\n  name: a-{{ .Release.Name }}\n"),
                    Contains("helm template"));
}

TEST_CASE("--shed quickens the readiness probe, and the sidecar keeps the author's timing") {
  const std::string before =
      probed("httpGet: {port: 80}", "httpGet: {port: 80}, periodSeconds: 15, successThreshold: 2");
  const std::string after = run(before, {.shed = true}).text;
  const Value probe = app_of(after)["readinessProbe"];
  for (const auto* key : {"periodSeconds", "failureThreshold", "successThreshold"})
    CHECK(probe[key].text == "1");
  CHECK(setting(after, "readiness.max_wait") == "2s");
  CHECK(setting(after, "readiness.failure_threshold") == "3");
  CHECK(setting(after, "readiness.success_threshold") == "2");
  CHECK(setting(after, "app.interval") == "15s");
  CHECK(findings(after).empty());

  CHECK(run(after).text == after);
  CHECK(run(after, {.shed = true}).text == after);
  CHECK(documents(undo(after)) == documents(before));
  const std::string later = run(run(before).text, {.shed = true}).text;
  CHECK((app_of(later) == app_of(after) && effective(sidecar_of(later)) == effective(sidecar_of(after))));
  CHECK(setting(run(before, with({"readiness.max_wait=1s"}, {.shed = true})).text, "readiness.max_wait") ==
        "1s");
  CHECK(app_of(run(before, {.observe = true, .shed = true}).text) == app_of(before));

  const std::string off = run(after, with({"readiness.max_wait=off"})).text;
  CHECK(app_of(off) == app_of(run(before).text));
  CHECK(setting(off, "readiness.failure_threshold") == "1");
}

TEST_CASE("--shed says so where there is no readiness probe to shed by") {
  const Outcome outcome = run(pod(live), {.shed = true});
  CHECK_THAT(outcome.notes, Contains("cannot shed load"));
  CHECK(outcome.text == run(pod(live)).text);
}

TEST_CASE("--pull-secret adds to the pod's own, and --remove takes only that away") {
  const std::string own = GENERATE("", "imagePullSecrets: []", "imagePullSecrets: [{name: own}]",
                                   "imagePullSecrets: [{name: ours}]");
  const Outcome outcome = run(pod(live, own), {.pull_secret = "ours"});
  const auto secrets = spec_of(outcome.text)["imagePullSecrets"].items();
  CHECK(secrets.size() == (own.find("own") == own.npos ? 1 : 2));
  CHECK(secrets.back()["name"].text == "ours");
  CHECK((outcome.notes.find("service account") != own.npos) == (own.find("name") == own.npos));
  CHECK(run(outcome.text, {.pull_secret = "ours"}).text == outcome.text);
  CHECK(documents(undo(outcome.text)) == documents(pod(live, own)));
}

TEST_CASE("a pod that opts out is left alone, but can still have its sidecar removed") {
  const std::string mark =
      fmt::format("{}: {{stillalive/inject: 'false'}}", GENERATE("labels", "annotations"));
  const std::string before = replaced(pod(live), "name: p", "name: p, " + mark);
  CHECK(run(before).text == before);
  CHECK_THAT(run(before).notes, Contains("opts out"));
  const std::string injected = run(replaced(before, "'false'", "'true'")).text;
  CHECK(documents(undo(replaced(injected, "'true'", "'false'"))) == documents(before));
}

TEST_CASE("a probe is redirected with its query and headers, if the sidecar would take them") {
  const auto with_header = [](const std::string& name, const std::string& value) {
    return fmt::format("path: '/a?b', httpHeaders: [{{name: {}, value: {}}}]", name, value);
  };
  const auto [fields, path] = GENERATE_REF(table<std::string, std::string>({
      {"path: /a, scheme: HTTPS", "/livez/redirect"},
      {"path: '/a?b=$(c)&d#e'", "/livez/redirect?b=$(c)&d"},
      {"path: '/a#b?c'", "/livez/redirect"},
      {"path: '/a?b c'", "/livez"},
      {with_header("A", std::string(4089, 'x')), "/livez/redirect?b"},
      {with_header("A", std::string(4090, 'x')), "/livez"},
      {with_header("content-Length", "'0'"), "/livez"},
      {with_header("Upgrade", "h2c"), "/livez"},
      {with_header("A", "é"), "/livez"},
  }));
  const std::string original = pod(fmt::format("livenessProbe: {{httpGet: {{port: 80, {}}}}}", fields));
  const std::string text = run(original).text;
  const Value probe = app_of(text)["livenessProbe"];
  const bool is_plain = path == "/livez";
  CHECK(probe["httpGet"]["path"].text == path);
  CHECK(probe["httpGet"]["httpHeaders"] ==
        (is_plain ? Value() : app_of(original)["livenessProbe"]["httpGet"]["httpHeaders"]));
  CHECK(probe["periodSeconds"].text == (is_plain ? "5" : "10"));
  CHECK(findings(text).empty());
  CHECK(documents(undo(text)) == documents(original));
}

TEST_CASE("a header that is changed in an injected probe becomes the author's") {
  const std::string original =
      pod("livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: old}]}}");
  const std::string changed = replaced(run(original).text, "value: old", "value: new");
  CHECK(effective(sidecar_of(run(changed).text)).app_headers == Headers{{"A", "new"}});
  CHECK(undo(changed) == replaced(original, "old", "new"));
}

TEST_CASE("the sidecars of a pod share one volume, which goes with the last of them") {
  const std::string own = GENERATE("", "volumes: []", "volumes: null", "volumes: [{name: own}]");
  const std::string original = pod(fmt::format("{0}}}, {{name: other, {0}", live), own);
  const std::string one_left = run(run(original).text, {.remove = true, .containers = {"app"}}).text;
  CHECK(spec_of(one_left)["volumes"].items().size() == spec_of(original)["volumes"].items().size() + 1);
  CHECK(documents(undo(one_left)) == documents(original));
}

TEST_CASE("among several workloads, the database's Secret goes only to containers that use it") {
  const auto [container, spec] = GENERATE(table<std::string, std::string>({
      {"env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: k}}}]", ""},
      {"envFrom: [{secretRef: {name: db}}]", ""},
      {"volumeMounts: [{name: v}]", "volumes: [{name: v, secret: {secretName: db}}]"},
  }));
  const std::string cache = pod(live, "volumes: [{name: v, secret: {secretName: db}}]");
  const std::string both = pod(fmt::format("{}, {}", live, container), spec) + "---\n" + cache;
  InjectOptions options = with({"database.writable=true"}, {.secret_name = "db", .secret_key = "url"});
  const auto pods = documents(run(both, options).text).children;
  CHECK_THAT(json(pods.at(0)), Contains("STILLALIVE_DATABASE_URL"));
  CHECK_THAT(json(pods.at(1)), Contains("--probes.host") && !Contains("DATABASE"));
  CHECK_THROWS_WITH(run(cache + "---\n" + cache, options), Contains("--container"));
  options.containers = {"app"};
  CHECK_THAT(run(cache + "---\n" + cache, options).text, Contains("STILLALIVE_DATABASE_URL"));
}

TEST_CASE("the sidecar fits a LimitRange of its namespace that is in the input") {
  const auto [range, expected] = GENERATE(table<std::string, std::string>({
      {"min: {cpu: 20m, memory: 128Mi}", "{requests: {cpu: 20m, memory: 128Mi}, limits: {memory: 128Mi}}"},
      {"max: {memory: 48Mi}", "{requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 48Mi}}"},
      {"default: {cpu: 200m}, maxLimitRequestRatio: {cpu: 2}",
       "{requests: {cpu: 50m, memory: 16Mi}, limits: {cpu: 50m, memory: 64Mi}}"},
  }));
  const std::string limits = fmt::format(
      "---\n{{kind: LimitRange, metadata: {{namespace: a}}, spec: {{limits: [{{type: Container, {}}}]}}}}\n",
      range);
  const std::string app = pod(fmt::format("{}, resources: {{requests: {{cpu: 100m}}}}", live));
  CHECK(sidecar_of(run(app + limits).text)["resources"] == Value::parse(expected));
  const std::string elsewhere = replaced(app, "name: p", "name: p, namespace: b");
  CHECK(sidecar_of(run(elsewhere + limits).text) == sidecar_of(run(app).text));
}

TEST_CASE("an autoscaler that would count the sidecar's requests is warned of") {
  const auto [spec, counts] = GENERATE(table<std::string, bool>({
      {"targetCPUUtilizationPercentage: 70", true},
      {"metrics: [{type: Resource, resource: {target: {averageUtilization: 70}}}]", true},
      {"metrics: [{type: ContainerResource}]", false},
  }));
  const std::string text =
      fixture("deployment.yaml") + fmt::format(
                                       "---\nkind: HorizontalPodAutoscaler\nspec: {{scaleTargetRef: {{kind: "
                                       "Deployment, name: shop}}, {}}}\n",
                                       spec);
  const Outcome outcome = run(text);
  CHECK((outcome.notes.find("ContainerResource") != std::string::npos) == counts);
  CHECK(findings(outcome.text).starts_with("hpa-resource") == counts);
  CHECK_THAT(findings(text), !Contains("hpa-resource"));
}

TEST_CASE("a pod that the policy skips has a reason") {
  const auto owned = [](const std::string& owner, const std::string& container,
                        const std::string& spec = "") {
    return replaced(pod(container, spec), "name: p",
                    fmt::format("ownerReferences: [{{controller: true, {}}}]", owner));
  };
  const std::string set = "apiVersion: apps/v1, kind: ReplicaSet";
  const auto [text, label, reason] = GENERATE_REF(table<std::string, std::string, std::string>({
      {owned(set, live), "'true'", "recreate it"},
      {owned(set, live), "null", "neither it nor its namespace"},
      {owned(set, live), "enabled", "its namespace's label"},
      {pod(live), "observe", "no controller"},
      {replaced(pod(live), "name: p", "labels: {stillalive/inject: observe}"), "null", "recreate it"},
      {owned("apiVersion: postgresql.cnpg.io/v1, kind: Cluster", live), "'true'", "is a Cluster"},
      {owned("apiVersion: apps.kruise.io/v1, kind: StatefulSet", live), "'true'", "is a StatefulSet"},
      {owned(set, live, "hostNetwork: true"), "'true'", "hostNetwork"},
      {owned(set, "image: a"), "'true'", "no liveness or readiness probe"},
      {owned(set, "livenessProbe: {exec: {command: [a]}}"), "'true'", "exec probe"},
      {owned(set, "livenessProbe: {httpGet: {port: 17070}}"), "'true'", "already in use"},
  }));
  const Value space = Value::parse(fmt::format("metadata: {{labels: {{stillalive/inject: {}}}}}", label));
  CHECK_THAT(skip_reason(Value::parse(text), space), Contains(reason));
}

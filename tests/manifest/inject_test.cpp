#include <catch2/catch.hpp>

#include "base/format.hpp"
#include "base/version.hpp"
#include "manifest/record.hpp"
#include "manifest/sidecar.hpp"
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

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("the probes go to the sidecar, and the sidecar asks what they asked") {
  const auto [text, notes] = run(fixture("deployment.yaml"));
  CHECK(notes.empty());
  CHECK(flags(sidecar_of(text)) ==
        "run --app.url=http://$(POD_IP):3000/api/health/live --app.headers=Host: shop.example "
        "--app.ports=9090");
  CHECK(sidecar_of(text)["image"].text == fmt::format("stillalive:{}", version()));
  CHECK(sidecar_of(text)["restartPolicy"].text == "Always");
  CHECK(app_of(text)["readinessProbe"] ==
        Value::parse("{httpGet: {path: /readyz, port: 17070}, periodSeconds: 15}"));
  CHECK(app_of(text)["livenessProbe"] ==
        Value::parse("{httpGet: {path: /livez, port: 17070}, periodSeconds: 5, timeoutSeconds: 3, "
                     "failureThreshold: 4, terminationGracePeriodSeconds: 2}"));
  CHECK_FALSE(spec_of(text).find("shareProcessNamespace"));
  CHECK_THAT(text, Contains("path: /readyz  # runs SELECT 1\n") && Contains("path: '/livez'\n") &&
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

// The file is what release 0.1.0 wrote. It must never be regenerated.
TEST_CASE("what was injected in format 1 is left as it is, lints clean, and can be removed") {
  const std::string stored = fixture("format-1.yaml");
  CHECK(run(stored).text == stored);
  CHECK(findings(stored).empty());
  CHECK(undo(stored) == fixture("deployment.yaml"));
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
  for (size_t at = 0; (at = meaning.find("\"--app.url=", at + 1)) != meaning.npos;) ++count;
  CHECK(count == 6);
  CHECK_THAT(text, Contains("spec: *spec"));
  CHECK(findings(text).empty());
}

TEST_CASE("a probe shared through an alias or a merge is split, and its other users keep their meaning") {
  const std::string before = fixture("aliases.yaml"), after = run(before).text;
  CHECK(app_of(after)["readinessProbe"]["httpGet"]["path"].text == "/readyz");
  CHECK(app_of(after)["livenessProbe"]["httpGet"]["path"].text == "/livez");
  CHECK(app_of(after)["startupProbe"] == app_of(before)["startupProbe"]);
  CHECK(app_of(after)["lifecycle"] == app_of(before)["lifecycle"]);
  CHECK_THAT(after, Contains("labels: *labels") && Contains("livenessProbe:  # the same"));
  CHECK(documents(undo(after)) == documents(before));
}

TEST_CASE("each app container gets its own sidecar and port, after the init containers") {
  const std::string text = run(fixture("aliases.yaml")).text;
  const auto inits = spec_of(text)["initContainers"].items();
  REQUIRE(inits.size() == 3);
  CHECK(flags(inits[1]) == "run --app.url=https://$(POD_IP):8443/health --liveness.start-within=10m15s");
  CHECK(flags(inits[2]) == "run --app.url=grpc://$(POD_IP):50051/feed.v1.Feed --readiness.budget=2.8s");
  CHECK(inits[2]["env"].items().back() == Value::parse("{name: STILLALIVE_LISTEN, value: ':17071'}"));
  CHECK(app_of(text, 1)["livenessProbe"]["httpGet"]["port"].text == "17071");

  const std::string one_left = run(text, {.remove = true, .containers = {"api"}}).text;
  CHECK(spec_of(one_left)["initContainers"].items().back()["name"].text == "stillalive-2");
  CHECK(findings(one_left).find("miswired") == std::string::npos);
  CHECK(documents(undo(one_left)) == documents(fixture("aliases.yaml")));
}

TEST_CASE("the sidecar's flags follow from the probes") {
  const auto [probes, expected] = GENERATE(table<std::string, std::string>({
      {"livenessProbe: {httpGet: {port: 80.0}, periodSeconds: 5.0}", "--app.url=http://$(POD_IP):80/"},
      {"livenessProbe: {httpGet: {port: 80, path: up}}", "--app.url=http://$(POD_IP):80/up"},
      {"livenessProbe: {tcpSocket: {port: 80}}, ports: [{containerPort: 53, protocol: UDP}]",
       "--app.url=tcp://$(POD_IP):80"},
      {"readinessProbe: {httpGet: {port: 80}}, livenessProbe: {tcpSocket: {port: 80}}",
       "--app.url=http://$(POD_IP):80/"},
      {"readinessProbe: {httpGet: {port: 80}}, livenessProbe: {httpGet: {port: 81, path: /l, httpHeaders: "
       "[{name: A, value: b}]}}",
       "--app.url=http://$(POD_IP):80/ --liveness.url=http://$(POD_IP):81/l --liveness.headers=A: b"},
      {"readinessProbe: {exec: {command: [ok]}}, livenessProbe: {grpc: {port: 80}}",
       "--app.url=grpc://$(POD_IP):80/"},
      {"livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 270}", "--app.url=http://$(POD_IP):80/"},
      {"livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 271}",
       "--app.url=http://$(POD_IP):80/ --liveness.start-within=5m1s"},
      {"readinessProbe: {httpGet: {port: 80}, timeoutSeconds: 60}",
       "--app.url=http://$(POD_IP):80/ --liveness.hung-after=1m --readiness.budget=59.8s"},
  }));
  CHECK(flags(sidecar_of(run(pod(probes)).text)) == "run " + expected);
}

TEST_CASE("an app whose own liveness route fails while it boots keeps the time that it had") {
  const std::string text = run(pod("readinessProbe: {httpGet: {port: 80}}, livenessProbe: {httpGet: {port: "
                                   "80, path: /l}, initialDelaySeconds: 10, failureThreshold: 21}"))
                               .text;
  // The first kill came at 10 + 200 s. Now: the delay, hung_after, and three more periods.
  CHECK(std::stoi(app_of(text)["livenessProbe"]["initialDelaySeconds"].text) + 30 + 15 == 210);
}

TEST_CASE("paths and headers reach the sidecar as the text that they were") {
  const std::string text =
      GENERATE("$(POD_IP)", "$$(X) $", "a: b # c", "\"it's\" \\n", "[a, b]", "é🛒\u2028x", "*a &b !c");
  const std::string probe = fmt::format(
      "livenessProbe: {{httpGet: {{port: 80, path: {0}, httpHeaders: [{{name: X, value: {0}}}]}}}}",
      json(Value::string(text)));
  const std::string injected = run(pod(probe)).text;
  const Value container = sidecar_of(injected);
  CHECK(read_sidecar(container)->setting("app.headers") == "X: " + text);
  CHECK(read_sidecar(container)->setting("app.url") == "http://192.0.2.1:80/" + text);
  CHECK(documents(undo(injected)) == documents(pod(probe)));
}

TEST_CASE("of a repeated key the last counts, in a small map and in a large one") {
  std::string entries = "livenessProbe: {httpGet: {port: 79}}, ";
  const int others = GENERATE(0, 20);
  for (int i = 0; i < others; ++i) entries += fmt::format("k{}: v, ", i);
  CHECK(flags(sidecar_of(run(pod(entries + live)).text)) == "run --app.url=http://$(POD_IP):80/");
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
    CHECK_FALSE(resources(burstable)["limits"]["cpu"]);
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
      {pod(live, "os: {name: windows}"), "only on Linux"},
      {pod(live, "initContainers: [{name: s, image: stillalive, args: [run]}]"), "did not write"},
      {pod(live, "initContainers: none"), "not a list"},
      {fmt::format("kind: Pod\nspec:\n  containers:\n  - name: app\n    {}\nmetadata:\n  note: |\n    no "
                   "final line break",
                   live),
       "would not read back"},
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
  CHECK(flags(sidecar_of(text)) == "run --app.url=http://127.0.0.1:80/");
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
  CHECK(flags(sidecar_of(enforcing)) == "run --app.url=http://$(POD_IP):81/");
  CHECK(undo(enforcing) == pod("livenessProbe: {httpGet: {port: 81}}"));
}

TEST_CASE("injecting again changes what the options name, and keeps what the user has tuned") {
  std::string tuned =
      run(fixture("deployment.yaml"), {.image = "old:1", .secret_name = "db", .secret_key = "url"}).text;
  tuned = replaced(replaced(tuned, "- run\n", "- run\n            - --log.format=json\n"),
                   "failureThreshold: 4", "failureThreshold: 8");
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

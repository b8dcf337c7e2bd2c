#include <catch2/catch.hpp>

#include "support.hpp"

namespace stillalive::manifest::stacks_test {
namespace {

const std::string user = "securityContext: {runAsUser: 7, runAsGroup: 8}";

std::string pod_with(const std::string& container, const std::string& spec = "") {
  return "kind: Pod\nspec: {containers: [{name: app, livenessProbe: {httpGet: {port: 80}}, " + container +
         "}], " + spec + "}\n";
}

Outcome with_stacks(const std::string& text, const std::string& runtime, bool observe = false) {
  return run(text, {.observe = observe, .settings = {{"liveness.stacks", {runtime}}}});
}

Value spec_in(const std::string& text) { return documents(text).children.front()["spec"]; }
Value app_in(const std::string& text) { return spec_in(text)["containers"].items().front(); }

}  // namespace

TEST_CASE("--stacks gives the app a hook, and the sidecar the app's user and a view of its processes") {
  const auto [text, notes] = with_stacks(pod_with(user), "python");
  const Value spec = spec_in(text);
  const Value& context = spec["initContainers"].items().front()["securityContext"];
  CHECK(notes.empty());
  CHECK(spec["shareProcessNamespace"].is_true());
  CHECK((context["runAsUser"].text == "7" && context["runAsGroup"].text == "8"));
  CHECK(app_in(text)["lifecycle"] == Value::parse("preStop: {httpGet: {path: /prestop, port: 17070}}"));
  CHECK(app_in(text)["env"] == Value::parse("[{name: PYTHONFAULTHANDLER, value: '1'}]"));
  CHECK(findings(text).find("miswired") == std::string::npos);
  CHECK_FALSE(app_in(with_stacks(pod_with(user), "go").text)["env"]);
}

TEST_CASE("--stacks lasts through later injections, and --remove undoes it") {
  const std::string extra = GENERATE("", ", env: [], lifecycle: {}", ", env: null", ", env: [{name: A}]",
                                     ", env: [{name: PYTHONFAULTHANDLER, value: mine}]",
                                     ", lifecycle: {postStart: {sleep: {seconds: 1}}}");
  const std::string original = pod_with(user + extra), injected = with_stacks(original, "python").text;
  CHECK(with_stacks(injected, "python").text == injected);
  CHECK(run(injected).text == injected);
  CHECK(json(documents(undo(injected))) == json(documents(original)));
  CHECK(app_in(with_stacks(injected, "off").text) == app_in(run(original).text));
}

TEST_CASE("--remove after --stacks gives back the same bytes") {
  const std::string original = fixture("deployment.yaml");
  CHECK(undo(with_stacks(original, "python").text) == original);
}

TEST_CASE("in observe mode the app gets no hook, until the step to enforcing") {
  const std::string original = pod_with(user), observing = with_stacks(original, "python", true).text;
  CHECK(app_in(observing) == app_in(original));
  CHECK(app_in(run(observing).text) == app_in(with_stacks(original, "python").text));
  CHECK(app_in(run(run(observing).text, {.observe = true}).text) == app_in(original));
}

TEST_CASE("where stacks cannot be taken, inject says why and adds a sidecar without them") {
  const auto [container, spec, why] = GENERATE(table<std::string, std::string, std::string>({
      {user + ", lifecycle: {preStop: {sleep: {seconds: 5}}}", "", "a preStop hook of its own"},
      {"", "securityContext: {runAsUser: 0}", "runs as root"},
      {user, "hostPID: true", "hostPID"},
      {user, "hostNetwork: true", "hostNetwork"},
  }));
  const std::string original = pod_with(container, spec);
  const auto [text, notes] = run(original, {.port = 17070, .settings = {{"liveness.stacks", {"node"}}}});
  CHECK_THAT(notes, Catch::Contains("no stacks") && Catch::Contains(why));
  CHECK(spec_in(text) == spec_in(run(original, {.port = 17070}).text));
}

TEST_CASE("inject says what to write where the manifest names no user, or no group") {
  CHECK_THAT(with_stacks(pod_with(""), "go").notes, Catch::Contains("write runAsUser and runAsGroup"));
  CHECK_THAT(with_stacks(pod_with("securityContext: {runAsUser: 7}"), "go").notes,
             Catch::Contains("write runAsGroup"));
  CHECK(with_stacks(pod_with("", user), "go").notes.empty());
}

TEST_CASE("lint finds liveness.stacks with no hook") {
  std::string text = with_stacks(pod_with(user), "go").text;
  text.replace(text.find("preStop"), 7, "postStart");
  CHECK_THAT(findings(text), Catch::Contains("miswired"));
}

}  // namespace stillalive::manifest::stacks_test

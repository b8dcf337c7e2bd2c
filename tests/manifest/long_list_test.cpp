#include <catch2/catch.hpp>

#include "base/error.hpp"
#include "base/format.hpp"
#include "support.hpp"

using namespace stillalive::manifest;

namespace {

std::string list_item(const std::string& probe = "{httpGet: {port: 80}}") {
  return fmt::format(
      "{{kind: Deployment, metadata: {{name: w}}, spec: {{selector: {{matchLabels: {{a: b}}}}, "
      "template: {{spec: {{containers: [{{name: c, livenessProbe: {}}}]}}}}}}}}",
      probe);
}

}  // namespace

TEST_CASE("a List taken item by item comes out as it does when held whole") {
  const std::string item = list_item(), anchored = list_item("&p {httpGet: {port: 80}}"),
                    aliased = list_item("*p");
  const std::string text = GENERATE_REF(
      fmt::format("items:\n- {0}\n# between\n- {0} # beside\n-\n  {0}\nkind: List\n", item),
      fmt::format("{{kind: List, items: [{0}, 7, null, {0}, {{kind: Other}},]}}", item),
      fmt::format("\t{{\"kind\": \"List\", \"a\": \"\\ud83d\\ude00\", \"items\": [\n {0},\n {0}\n]}}\t\n",
                  item),
      fmt::format("kind: List\nitems:\n- {}\n- {}\n- {}\n- {}\nlast: *p\n", item, anchored, item, aliased),
      fmt::format("kind: List\nitems:\n- {0}\n- {1}\n- {0}\n- {1}\n", anchored, aliased),
      fmt::format("first: &p {{httpGet: {{port: 80}}}}\nkind: List\nitems:\n- {0}\n- {0}\n- {{a: *p}}\n",
                  aliased),
      fmt::format("kind: List\nitems:\n- {0}\n- &whole {0}\n- *whole\n- {{<<: *whole}}\n", item),
      fmt::format("kind: List\nitems: &all\n- {0}\n- {0}\nagain: *all\n", item),
      fmt::format("kind: List\nitems: [{0}, {0}]\nitems:\n- {0}\n- {{kind: List, items: [{0}]}}\n", item),
      fmt::format("kind: Other\nitems: [{0}, {0}]\n---\nkind: List\nitems: [{0}, {0}]\n---\n{0}\n", item),
      item);
  CAPTURE(text);
  const auto whole = run(text, {.peers = true}), by_item = run(text, {.peers = true}, 0);
  CHECK(whole.text != text);
  CHECK(by_item.text == whole.text);
  CHECK(by_item.notes == whole.notes);
  CHECK(run(whole.text, {.remove = true}, 0).text == undo(whole.text));
}

TEST_CASE("an item that cannot be written leaves all of its List unchanged, with the reason") {
  std::string tagged = list_item();
  tagged.replace(tagged.find("a: b"), 4, "a: !!str b");
  const std::string text = fmt::format("kind: List\nitems:\n- {0}\n- {1}\n- {0}\n", list_item(), tagged);
  const Outcome outcome = run(text, {.peers = true}, 0);
  CHECK(outcome.text == text);
  CHECK_THAT(outcome.notes, Catch::StartsWith("4: document left unchanged") && Catch::Contains("YAML tag"));
}

TEST_CASE("a document that does not read back is an error, whole or item by item") {
  const std::string text =
      "kind: List\nitems:\n- kind: Pod\n  spec:\n    containers:\n    - name: app\n"
      "      livenessProbe: {httpGet: {port: 80}}\n  metadata:\n    note: |\n      no final line break";
  CHECK_THROWS_AS(run(text), ReadBackError);
  CHECK_THROWS_AS(run(text, {}, 0), ReadBackError);
  CHECK_NOTHROW(run(text + "\n", {}, 0));
}

TEST_CASE("forgotten items do not count against the limit on values, and those that are held do") {
  const auto read = [](const auto& item, bool forget) {
    std::string text = "items:\n";
    for (int i = 0; i < 100; ++i) text += item(i);
    stillalive::yaml::read(
        {.text = text}, {.depth = 10, .nodes = 50, .expansion = 10'000}, [](const auto&) {},
        [&](const auto&, const auto&) { return forget; });
  };
  const auto plain = [](int) { return "- [a, b]\n"; };
  const auto anchored = [](int i) { return fmt::format("- [&a{0} a, *a{0}]\n", i); };
  CHECK_NOTHROW(read(plain, true));
  CHECK_NOTHROW(read(anchored, true));
  CHECK_THROWS_AS(read(plain, false), stillalive::InputError);
}

TEST_CASE("a fingerprint ignores the order of keys and nothing else") {
  const auto of = [](const char* text) { return Value::parse(text).fingerprint(); };
  CHECK(of("{a: 1, b: [x, y]}") == of("{b: [x, y], a: 1}"));
  for (const char* other :
       {"{a: '1', b: [x, y]}", "{a: 1, b: [y, x]}", "{b: 1, a: [x, y]}", "{a: 1, b: [[x], y]}"})
    CHECK(of("{a: 1, b: [x, y]}") != of(other));
}

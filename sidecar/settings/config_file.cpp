#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/given.hpp"
#include "settings/table.hpp"
#include "yaml/reader.hpp"

namespace stillalive {
namespace {

using yaml::Kind;
using yaml::Node;

bool is_section(const std::string& key) {
  return std::ranges::any_of(settings_table(),
                             [&](const Setting& row) { return row.key.starts_with(key + '.'); });
}

std::string explain_unknown(const std::string& section, const std::string& name) {
  // Text that does not look like a key may be a secret value whose key is missing, so it is not repeated.
  if (name.size() > 40 || !is_made_of(name, "_-.")) return "not a key; write key: value, with a space";
  std::vector<std::string> siblings;
  std::string elsewhere;
  for (const Setting& row : settings_table()) {
    if (row.key.ends_with('.' + name) || row.key == name) elsewhere = row.key;
    if (!row.key.starts_with(section)) continue;
    auto rest = row.key.substr(section.size());
    siblings.emplace_back(name.find('.') == std::string::npos ? take_until(rest, '.') : rest);
  }
  if (const auto meant = closest(name, siblings)) {
    return fmt::format("unknown key \"{}\"; did you mean \"{}\"?", name, *meant);
  }
  if (!elsewhere.empty())
    return fmt::format("unknown key \"{}\" here; did you mean {}? Check its indentation", name, elsewhere);
  return fmt::format("unknown key \"{}\"; write one that `stillalive run --help` lists", name);
}

class ConfigReader {
 public:
  explicit ConfigReader(const yaml::File& file) : file_(file) {}

  void read_section(const Node& map, const std::string& section) {
    if (!map) return;
    if (map.kind != Kind::map) fail_as_misread(map, "not a section; write key: value lines here");
    for (const auto& entry : map.entries) {
      const std::string key = section + entry.key->text;
      const Setting* setting = find_setting(key);
      if (setting == nullptr && !is_section(key))
        fail_as_misread(*entry.key, explain_unknown(section, entry.key->text));
      if (!seen_.insert(key).second)
        yaml::fail(file_, *entry.key, fmt::format("repeated key \"{}\"; write it once", key));
      if (setting == nullptr) {
        read_section(*entry.value, key + '.');
      } else if (*entry.value || setting->default_text.empty()) {
        given[key] = {yaml::place(file_, *entry.key), values_of(*setting, *entry.value)};
      } else {
        yaml::fail(
            file_, *entry.key,
            fmt::format("{} has no value; write one, or remove the key for {}", key, setting->default_text));
      }
    }
  }

  GivenSettings given;

 private:
  // A no-break space looks like a space, but YAML treats it as a letter and reads `key: value` as one word.
  // If the node holds one, report that instead of `message`.
  [[noreturn]] void fail_as_misread(const Node& node, std::string_view message) const {
    yaml::fail(file_, node, node.text.find("\u00A0") == std::string::npos ? message : yaml::no_break_space);
  }

  const std::string& text_of(const Setting& setting, const Node& node) const {
    if (node.kind == Kind::sequence || node.kind == Kind::map) {
      yaml::fail(file_, node,
                 fmt::format("{}: not a single value; write one, in quotes if it holds brackets or a colon",
                             setting.key));
    }
    return node.text;
  }

  std::vector<std::string> values_of(const Setting& setting, const Node& node) const {
    std::vector<std::string> values;
    if (!node) return values;
    const bool is_list = node.kind == Kind::sequence && setting.shape != Setting::Shape::single;
    for (const Node* item : is_list ? node.items : std::vector{&node}) {
      if (item->kind != Kind::map || setting.shape != Setting::Shape::headers) {
        values.push_back(text_of(setting, *item));
      } else if (is_list && item->entries.size() == 2 && (*item)["name"] && item->find("value") != nullptr) {
        // {name: ..., value: ...}, as in a probe's httpHeaders.
        values.push_back(text_of(setting, (*item)["name"]) + ": " + text_of(setting, (*item)["value"]));
      } else {
        std::set<std::string> names;
        for (const auto& entry : item->entries) {
          if (!names.insert(entry.key->text).second) {
            yaml::fail(file_, *entry.key, "repeated key; write a list to send one header twice");
          }
          values.push_back(entry.key->text + ": " + text_of(setting, *entry.value));
        }
      }
    }
    return values;
  }

  const yaml::File& file_;
  std::set<std::string> seen_;
};

}  // namespace

GivenSettings read_config_file(const std::string& name, const std::string& text) {
  if (text.empty()) return {};
  const yaml::File file = yaml::decode(name, text);
  ConfigReader reader(file);
  bool has_document = false;
  yaml::read(file, {.depth = 8, .nodes = 2000, .expansion = 65536}, [&](const Node& root) {
    if (root && has_document) yaml::fail(file, root, "a second document; write all settings in one");
    has_document = has_document || static_cast<bool>(root);
    reader.read_section(root, "");
  });
  return std::move(reader.given);
}

}  // namespace stillalive

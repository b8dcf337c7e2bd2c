#include "yaml/value.hpp"

#include <array>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive::yaml {

Value::Value() = default;
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value::Value(const Node& node) : kind(node.kind), line(node.line), origin(&node) {
  if (kind == Kind::scalar) text = node.text;
  literal = kind == Kind::scalar && node.style == Style::plain && may_be_literal(text);
  children.reserve(node.items.size() + node.entries.size());
  for (const auto* item : node.items) children.emplace_back(*item);
  // The last of a repeated key wins, as in kubectl. A small map is faster to search than to index.
  std::map<std::string_view, const Entry*> last;
  if (node.entries.size() > 16) {
    for (const auto& entry : node.entries) last[entry.key->text] = &entry;
  }
  for (const auto& entry : node.entries) {
    if ((last.empty() ? node.find(entry.key->text) : last[entry.key->text]) != &entry) continue;
    Value& child = children.emplace_back(*entry.value);
    child.key = entry.key->text;
    child.line = entry.key->line;
  }
}

Value Value::string(std::string_view text) {
  Value value = empty(Kind::scalar);
  value.text = text;
  return value;
}

Value Value::number(int64_t number) {
  Value value = string(std::to_string(number));
  value.literal = true;
  return value;
}

Value Value::empty(Kind kind) {
  Value value;
  value.kind = kind;
  return value;
}

Value Value::parse(std::string_view text, const Bounds& bounds) {
  Value value;
  read({.text = std::string(text)}, bounds, [&](const Node& root) { value = Value(root); });
  value.forget_origin();
  return value;
}

const Value* Value::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  const auto found = std::ranges::find(children, name, &Value::key);
  return found == children.end() ? nullptr : &*found;
}

Value* Value::find(std::string_view name) { return const_cast<Value*>(std::as_const(*this).find(name)); }

const Value& Value::operator[](std::string_view name) const {
  static const Value missing;
  const Value* found = find(name);
  return found ? *found : missing;
}

const std::vector<Value>& Value::items() const {
  static const std::vector<Value> none;
  return kind == Kind::sequence ? children : none;
}

std::map<std::string_view, const Value*> Value::by_key() const {
  std::map<std::string_view, const Value*> index;
  for (const Value& child : children) index[child.key] = &child;
  return index;
}

bool Value::is_true() const {
  const std::string word = lower(text);
  return word == "true" || word == "yes" || word == "on" || word == "y";
}

Value& Value::set(std::string_view name, Value value, std::string_view before) {
  kind = Kind::map;
  value.key = name;
  if (Value* found = find(name)) return *found = std::move(value);
  const auto place = before.empty() ? children.end() : std::ranges::find(children, before, &Value::key);
  return *children.insert(place, std::move(value));
}

Value& Value::open(std::string_view name, Kind wanted, std::string_view before) {
  Value* found = find(name);
  if (!found || !*found) return set(name, empty(wanted), before);
  if (found->kind == wanted) return *found;
  throw Obstacle{found->line, fmt::format("{} is not a {}", name, wanted == Kind::map ? "map" : "list")};
}

void Value::erase(std::string_view name) {
  if (const Value* found = find(name)) children.erase(children.begin() + (found - children.data()));
}

void Value::forget_origin() {
  origin = nullptr;
  line = 0;
  for (Value& child : children) child.forget_origin();
}

bool Value::operator==(const Value& other) const {
  if (kind != other.kind || literal != other.literal || text != other.text) return false;
  if (children.size() != other.children.size()) return false;
  if (kind != Kind::map || std::ranges::equal(children, other.children, {}, &Value::key, &Value::key))
    return children == other.children;
  const auto theirs = other.by_key();
  return std::ranges::all_of(children, [&](const Value& child) {
    const auto found = theirs.find(child.key);
    return found != theirs.end() && *found->second == child;
  });
}

uint64_t Value::fingerprint() const {
  const auto mix = [](uint64_t one, uint64_t other) {
    const std::array pair{one, other};
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(pair.data()), sizeof pair});
  };
  const std::hash<std::string> hash;
  uint64_t sum = mix(hash(text), static_cast<uint64_t>(kind) * 2 + (literal ? 1 : 0)), index = 0;
  for (const Value& child : children)
    sum += mix(child.fingerprint(), kind == Kind::map ? hash(child.key) : ++index);
  return sum;
}

bool may_be_literal(std::string_view text) {
  constexpr std::array<std::string_view, 13> words{"true", "false", "yes",  "no",    "on",    "off", "y",
                                                   "n",    "null",  ".inf", "-.inf", "+.inf", ".nan"};
  if (text.size() <= 5 && std::ranges::count(words, lower(text)) > 0) return true;
  // Numbers in any base, and dates.
  return text.find_first_of("0123456789+-.") == 0 && text.find_first_of("0123456789") != text.npos &&
         text.find_first_not_of("0123456789abcdefABCDEFxXoO+-._:tTZ ") == text.npos;
}

}  // namespace stillalive::yaml

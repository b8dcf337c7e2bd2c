#include "edit/writer.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "edit/edit.hpp"
#include "yaml/unicode.hpp"

namespace stillalive::manifest {
namespace {

// Characters that a YAML parser would fold, drop or refuse if they were not escaped.
bool needs_escape(uint32_t code) {
  return code < ' ' || !yaml::is_yaml_character(code) || code == 0x85 || code == 0x2028 || code == 0x2029 ||
         code == 0xFEFF;
}

bool needs_quotes(std::string_view text, bool in_flow) {
  const std::string_view punctuation = in_flow ? "-_./=" : "-_./=:$(),@";
  return text.find_first_not_of("-.=") == text.npos || text.find_first_of(":,@") == 0 ||
         text.ends_with(':') || yaml::may_be_literal(text) || !is_made_of(text, punctuation);
}

std::string write_text(std::string_view text, const Layout& layout, bool in_flow) {
  if (!layout.json && layout.quote == 0 && !needs_quotes(text, in_flow)) return std::string(text);
  std::string escaped;
  bool fits_single_quotes = !layout.json;
  for (const auto* next = text.begin(); next != text.end();) {
    uint32_t code = yaml::Utf8::decode(next, text.end());
    if (!yaml::is_valid_codepoint(code)) code = 0xFFFD;
    fits_single_quotes &= code != '\'' && !needs_escape(code);
    if (code == '\n') {
      escaped += "\\n";
    } else if (needs_escape(code)) {
      escaped += fmt::format("\\u{:04x}", code);
    } else {
      if (code == '"' || code == '\\') escaped += '\\';
      yaml::Utf8::encode(code, std::back_inserter(escaped));
    }
  }
  const bool single = fits_single_quotes && (layout.quote == '\'' || escaped != text);
  return single ? fmt::format("'{}'", text) : fmt::format("\"{}\"", escaped);
}

std::string write_key(const Value& child, const Layout& layout) {
  return write_text(child.key, {.json = layout.json}, true) + ":";
}

void reject_tag(const Value& value) {
  if (value.origin && value.origin->tagged)
    throw Obstacle{value.line, "a value with a YAML tag would have to be copied"};
}

std::string write_inline(const Value& value, const Layout& layout, const std::string* indent, bool in_flow) {
  reject_tag(value);
  if (!value) return "null";
  if (value.kind == Kind::scalar) return value.literal ? value.text : write_text(value.text, layout, in_flow);
  const bool keyed = value.kind == Kind::map;
  const bool spread = indent && layout.json && !value.children.empty();
  const std::string inner = spread ? *indent + layout.step : "";
  std::string text = keyed ? "{" : "[";
  for (const Value& child : value.children) {
    if (text.size() > 1) text += spread ? "," : ", ";
    if (spread) text += layout.newline + inner;
    text += write_flow_child(child, keyed, layout, spread ? &inner : nullptr);
  }
  if (spread) text += layout.newline + *indent;
  return text + (keyed ? "}" : "]");
}

// The indentation of a block collection, relative to its key.
std::optional<std::string> indent_of(const yaml::Entry& entry, Kind kind) {
  const yaml::Node& value = *entry.value;
  if (entry.merged || value.kind != kind || value.style != yaml::Style::block || value.alias_of ||
      value.line == entry.key->line || value.column < entry.key->column)
    return std::nullopt;
  return std::string(value.column - entry.key->column, ' ');
}

}  // namespace

Layout Layout::of(std::string_view text, const yaml::Node& root) {
  Layout layout;
  size_t end = next_break(text, root.begin);
  if (end == text.size()) end = previous_break(text, root.begin);
  if (end < text.size() && text[end] == '\r') layout.newline = text.substr(end, 2) == "\r\n" ? "\r\n" : "\r";
  if (root.style == yaml::Style::flow && !root.entries.empty()) {
    const size_t first = root.entries.front().key->begin;
    layout.json = text[first] == '"';
    if (const auto indent = indent_before(text, first)) layout.step = *indent;
  }
  const auto& items = root["items"].items;
  for (const auto& entry : (items.empty() ? root : *items.front()).entries) {
    if (auto indent = indent_of(entry, Kind::map)) layout.step = std::move(*indent);
  }
  return layout;
}

void Layout::follow_lists(const yaml::Node& map) {
  for (const auto& entry : map.entries) {
    auto indent = indent_of(entry, Kind::sequence);
    if (!indent) continue;
    dash_indent = std::move(*indent);
    if (entry.key->text == "containers" || entry.key->text == "ports") return;
  }
}

std::string write_flow(const Value& value, const Layout& layout) {
  return write_inline(value, layout, nullptr, true);
}

std::string write_flow_child(const Value& child, bool keyed, const Layout& layout,
                             const std::string* indent) {
  return (keyed ? write_key(child, layout) + " " : "") + write_inline(child, layout, indent, true);
}

std::string write_block_value(const Value& value, bool keyed, const Layout& layout,
                              const std::string& indent) {
  reject_tag(value);
  if (!value && keyed) return "";
  if (value.children.empty()) return " " + write_inline(value, layout, nullptr, false);
  const bool is_map = value.kind == Kind::map;
  const std::string inner = indent + (!keyed ? "  " : is_map ? layout.step : layout.dash_indent);
  std::string text;
  for (const Value& child : value.children) {
    text += !keyed && text.empty() ? " " : layout.newline + inner;
    text += write_block_child(child, is_map, layout, inner);
  }
  return text;
}

std::string write_block_child(const Value& child, bool keyed, const Layout& layout,
                              const std::string& indent) {
  return (keyed ? write_key(child, layout) : "-") + write_block_value(child, keyed, layout, indent);
}

}  // namespace stillalive::manifest

#pragma once

#include "edit/value.hpp"

namespace stillalive::manifest {

// How a document is written, so that what is added to it looks the same.
struct Layout {
  std::string newline = "\n";
  std::string step = "  ";  // one level of indentation
  std::string dash_indent;  // from a key to the dashes of its list
  bool json = false;
  char quote = 0;  // ' or " to quote every string; 0 to quote only where YAML needs it

  static Layout of(std::string_view text, const yaml::Node& root);
  // Takes dash_indent from the lists of a block map, if it has any.
  void follow_lists(const yaml::Node& map);
};

// All of these throw Obstacle for a value with a YAML tag, which they would lose.

// On one line.
std::string write_flow(const Value& value, const Layout& layout);

// One child of a flow collection, with its key if `keyed`. With an `indent`, JSON is spread over lines.
std::string write_flow_child(const Value& child, bool keyed, const Layout& layout, const std::string* indent);

// What follows the colon of a key, or the dash of an item, that stands at `indent`.
std::string write_block_value(const Value& value, bool keyed, const Layout& layout,
                              const std::string& indent);

// A whole entry or item. Like the above, it does not indent its first line or end its last.
std::string write_block_child(const Value& child, bool keyed, const Layout& layout,
                              const std::string& indent);

}  // namespace stillalive::manifest

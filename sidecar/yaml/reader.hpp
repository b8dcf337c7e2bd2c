#pragma once

#include <functional>

#include "yaml/node.hpp"
#include "yaml/source.hpp"

namespace stillalive::yaml {

struct Limits {
  size_t depth;      // of nesting, aliases followed
  size_t nodes;      // in one document, aliases followed
  size_t expansion;  // that all the aliases of a file stand for: one for each node, and the bytes of its text
};

// Reads YAML or JSON, and calls `use` with the root of each document; its nodes last until `use` returns.
// Throws InputError "file:line:column: cause; what to write", which never quotes the file: it may be secret.
void read(const Source& source, const Limits& limits, const std::function<void(const Node&)>& use);

// "file:line:column"
std::string place(const Source& source, const Node& node);

// Throws InputError "file:line:column: message".
[[noreturn]] void fail(const Source& source, const Node& node, std::string_view message);

}  // namespace stillalive::yaml

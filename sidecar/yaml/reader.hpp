#pragma once

#include <functional>

#include "yaml/file.hpp"
#include "yaml/node.hpp"

namespace stillalive::yaml {

struct Bounds {
  size_t depth;      // of nesting, with aliases expanded
  size_t nodes;      // in one document, with aliases expanded
  size_t expansion;  // bytes that all the aliases of a file stand for, counting one more for each node
};

// Called with each item of the sequence under a root's `items`, as soon as that item is read; `list` holds
// those before it. If it returns true, the reader frees the item, which then does not count against
// Bounds::nodes. In `list`, one `folded` node takes the place of consecutive items that were freed.
using UseItem = std::function<bool(const Node& list, const Node& item)>;
using UseRoot = std::function<void(const Node& root)>;

// Reads YAML or JSON, and calls `use` with the root of each document; its nodes last until `use` returns.
// Throws InputError "file:line:column: cause; what to write", which never quotes the file: it may be secret.
void read(const File& file, const Bounds& bounds, const UseRoot& use, const UseItem& use_item = {});

// The same for a text in pieces. The byte offsets of nodes are 0, and the positions in errors are unreliable.
void read(Pieces pieces, const Bounds& bounds, const UseRoot& use, const UseItem& use_item);

// "file:line:column"
std::string place(const File& file, const Node& node);

// Throws InputError "file:line:column: message".
[[noreturn]] void fail(const File& file, const Node& node, std::string_view message);

}  // namespace stillalive::yaml

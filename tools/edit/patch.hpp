#pragma once

#include <memory>

#include "edit/edit.hpp"
#include "edit/writer.hpp"

namespace stillalive::manifest {

// Small edits to `text` after which the map at `root` reads as `intended`, a changed copy of Value(root).
// Comments stay. An alias is expanded only if its anchor is gone, or differs from the alias's intended value.
// The edits can be wrong for rare syntax, so the caller must parse the result and compare it.
Edits patch(std::string_view text, const yaml::Node& root, const Value& intended, const Layout& layout);

class Patcher;

// The same for a List whose items come one at a time, as for yaml::UseItem.
class ListPatcher {
 public:
  ListPatcher(std::string_view text, const Layout& layout);
  ~ListPatcher();

  // `intended` holds a changed copy of Value(item), and then any new items to insert after it.
  Edits patch_item(const yaml::Node& list, const yaml::Node& item, std::span<const Value> intended);
  // Call it after the last item. It leaves alone the items that the reader has freed (Node::folded).
  Edits patch_root(const yaml::Node& root, const Value& intended);

 private:
  std::unique_ptr<Patcher> patcher_;
};

}  // namespace stillalive::manifest

#pragma once

#include <memory>

#include "edit/edit.hpp"
#include "edit/writer.hpp"

namespace stillalive::manifest {

// Small edits to `text` that should make the map at `root` mean `intended`, which began as Value(root).
// Comments stay, and an alias is written out only where its anchor no longer means what it must.
// Rare syntax can defeat this, so the caller reads the result back.
Edits patch(std::string_view text, const yaml::Node& root, const Value& intended, const Layout& layout);

class Patcher;

// The same for a List whose items come one at a time, as for yaml::UseItem.
class ListPatcher {
 public:
  ListPatcher(std::string_view text, const Layout& layout);
  ~ListPatcher();

  // `intended` is the item, which began as Value(item), and then any new items to follow it.
  Edits patch_item(const yaml::Node& list, const yaml::Node& item, std::span<const Value> intended);
  // After the last item. Its folded nodes stay as they are.
  Edits patch_root(const yaml::Node& root, const Value& intended);

 private:
  std::unique_ptr<Patcher> patcher_;
};

}  // namespace stillalive::manifest

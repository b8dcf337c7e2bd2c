#pragma once

#include "manifest/edit.hpp"
#include "manifest/writer.hpp"

namespace stillalive::manifest {

// Small edits to `text` that should make the map at `root` mean `intended`, which began as Value(root).
// Comments stay, and an alias is written out only where its anchor no longer means what it must.
// Rare syntax can defeat this, so the caller reads the result back.
Edits patch(std::string_view text, const yaml::Node& root, const Value& intended, const Layout& layout);

}  // namespace stillalive::manifest

#pragma once

#include "edit/edit.hpp"

namespace stillalive::manifest {

// Writes what `diff -u` would print, or nothing if there are no edits. The edits say where the changes are,
// so no diff algorithm has to find them.
void write_diff(std::string_view name, std::string_view text, const Edits& edits, const Sink& write);

}  // namespace stillalive::manifest

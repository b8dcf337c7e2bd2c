#pragma once

#include "manifest/edit.hpp"

namespace stillalive::manifest {

// What `diff -u` would print, or nothing if there are no edits.
std::string unified_diff(std::string_view name, std::string_view text, const Edits& edits);

}  // namespace stillalive::manifest

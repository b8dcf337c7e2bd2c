#pragma once

#include <span>
#include <string>
#include <vector>

namespace stillalive::manifest {

// Puts `text` in place of the bytes from `begin` to `end`.
struct Edit {
  size_t begin;
  size_t end;
  std::string text;
};

// Edits are in order, and do not overlap.
using Edits = std::vector<Edit>;

// The bytes of `text` from `begin` to `end`, after edits that lie within them.
std::string edited(std::string_view text, std::span<const Edit> edits, size_t begin, size_t end);

}  // namespace stillalive::manifest

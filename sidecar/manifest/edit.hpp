#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace stillalive::manifest {

// Puts `text` in place of the bytes from `begin` to `end`.
struct Edit {
  Edit(size_t from, size_t to, std::string with)
      : begin(from), end(to), text(std::make_shared<const std::string>(std::move(with))) {}

  size_t begin;
  size_t end;
  // Shared, because most edits of a file write the same text, and copies could outweigh the file.
  std::shared_ptr<const std::string> text;
};

// Edits are in order, and do not overlap.
using Edits = std::vector<Edit>;

// The bytes of `text` from `begin` to `end`, after edits that lie within them.
std::string edited(std::string_view text, std::span<const Edit> edits, size_t begin, size_t end);

// The same with no copy made. No piece is empty.
std::vector<std::string_view> edited_pieces(std::string_view text, std::span<const Edit> edits, size_t begin,
                                            size_t end);

// Takes output piece by piece.
using Sink = std::function<void(std::string_view)>;

}  // namespace stillalive::manifest

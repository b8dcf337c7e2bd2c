#pragma once

// Changing a text in place. Its lines may end with LF, CRLF or CR.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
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

// The same as views into `text` and the edits, to save a copy. No piece is empty.
std::vector<std::string_view> edited_pieces(std::string_view text, std::span<const Edit> edits, size_t begin,
                                            size_t end);

// Takes output piece by piece.
using Sink = std::function<void(std::string_view)>;

// Where the line that holds `offset` ends, before its line break.
inline size_t next_break(std::string_view text, size_t offset) {
  return std::min(text.find_first_of("\r\n", offset), text.size());
}

inline size_t line_start(std::string_view text, size_t offset) {
  return text.substr(0, offset).find_last_of("\r\n") + 1;
}

// Where the line before the one that holds `offset` ends; npos on the first line.
inline size_t previous_break(std::string_view text, size_t offset) {
  const size_t start = line_start(text, offset);
  return start - (text.substr(0, start).ends_with("\r\n") ? 2 : 1);
}

// The white space before `offset`, if nothing else precedes it on its line.
inline std::optional<std::string_view> indent_before(std::string_view text, size_t offset) {
  const size_t start = text.substr(0, offset).find_last_not_of(" \t") + 1;
  if (start > 0 && text[start - 1] != '\n' && text[start - 1] != '\r') return std::nullopt;
  return text.substr(start, offset - start);
}

// The line break after the last line of a node that ends at `end`. It lies before `end` for a block scalar,
// which includes its final line break.
inline size_t last_break(std::string_view text, size_t end) {
  return end > 0 && (text[end - 1] == '\n' || text[end - 1] == '\r') ? previous_break(text, end)
                                                                     : next_break(text, end);
}

}  // namespace stillalive::manifest

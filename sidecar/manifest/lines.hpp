#pragma once

// Finding lines in text that may end them with LF, CRLF or CR.

#include <algorithm>
#include <optional>
#include <string_view>

namespace stillalive::manifest {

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

// Where the last line of a node that ends at `end` ends. A block scalar takes in its final line break.
inline size_t last_break(std::string_view text, size_t end) {
  return end > 0 && (text[end - 1] == '\n' || text[end - 1] == '\r') ? previous_break(text, end)
                                                                     : next_break(text, end);
}

}  // namespace stillalive::manifest

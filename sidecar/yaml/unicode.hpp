#pragma once

// iconv would do this, but it loads modules that an image built from scratch does not have.

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace stillalive::yaml {

constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }
constexpr bool is_surrogate(char32_t code) { return code >= 0xD800 && code <= 0xDFFF; }

// What a YAML file may hold unescaped.
constexpr bool is_yaml_character(char32_t code) {
  if (code < 0x20) return code == '\t' || code == '\n' || code == '\r';
  return code < 0x7F || code == 0x85 || (code >= 0xA0 && code != 0xFFFE && code != 0xFFFF);
}

constexpr std::optional<char32_t> join_surrogates(char32_t high, char32_t low) {
  if (high >> 10 != 0xD800 >> 10 || low >> 10 != 0xDC00 >> 10) return std::nullopt;
  return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
}

// The character that an escape such as \ud83d\ude00 at the start of the text stands for.
inline std::optional<char32_t> surrogate_escape(std::string_view text) {
  if (text.size() < 12 || !text.starts_with("\\u") || text.substr(6, 2) != "\\u") return std::nullopt;
  return join_surrogates(parse_number<uint32_t>(text.substr(2, 4), 16).value_or(0),
                         parse_number<uint32_t>(text.substr(8, 4), 16).value_or(0));
}

inline void append_utf8(std::string& text, char32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

// Removes the first character of a text that is not empty. Nothing if that is not valid UTF-8.
inline std::optional<char32_t> take_utf8(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length < 2 || length > 4) return std::nullopt;
  char32_t code = first & 0x7FU >> length;
  for (size_t i = 1; i < length; ++i, text.remove_prefix(1)) {
    if (text.empty() || !is_continuation(text.front())) return std::nullopt;
    code = code << 6 | (text.front() & 0x3F);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  if (code < least[length] || code > 0x10FFFF || is_surrogate(code)) return std::nullopt;
  return code;
}

}  // namespace stillalive::yaml

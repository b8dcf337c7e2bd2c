#pragma once

#include <array>
#include <boost/locale/utf.hpp>

#include "base/text.hpp"

namespace stillalive::yaml {

using Utf8 = boost::locale::utf::utf_traits<char>;
using Utf16 = boost::locale::utf::utf_traits<char16_t>;
using boost::locale::utf::is_valid_codepoint;

// What a YAML file may hold unescaped.
constexpr bool is_yaml_character(uint32_t code) {
  if (code < 0x20) return code == '\t' || code == '\n' || code == '\r';
  return code < 0x7F || code == 0x85 || (code >= 0xA0 && code != 0xFFFE && code != 0xFFFF);
}

// The character that a pair of escapes such as \ud83d\ude00 at the start of the text stands for.
inline std::optional<uint32_t> surrogate_escape(std::string_view text) {
  if (text.size() < 12 || !text.starts_with("\\u") || text.substr(6, 2) != "\\u") return std::nullopt;
  const std::array units{parse_number<uint16_t>(text.substr(2, 4), 16).value_or(0),
                         parse_number<uint16_t>(text.substr(8, 4), 16).value_or(0)};
  const auto* next = units.begin();
  const uint32_t code = Utf16::decode(next, units.end());
  return code > 0xFFFF && is_valid_codepoint(code) ? std::optional(code) : std::nullopt;
}

}  // namespace stillalive::yaml

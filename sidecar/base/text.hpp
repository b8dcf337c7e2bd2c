#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";  // the byte-order mark

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// Removes and returns the text before the first separator, or all of it; the separator goes too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const auto head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

// The whole text as a number, or nothing.
template <class Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
  Number value{};
  const auto* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base...);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

// Whether it holds only ASCII letters, digits and `punctuation`.
bool is_made_of(std::string_view text, std::string_view punctuation);
bool has_control_character(std::string_view text);

// Text from outside made safe for one line of a log or a terminal: ASCII, at most `limit` characters of it.
std::string printable(std::string_view text, size_t limit = 200);

// The candidate that `word` is probably a misspelling of.
std::optional<std::string> closest(std::string_view word, const std::vector<std::string>& candidates);

// strerror, safe on any thread.
std::string error_text(int code);

}  // namespace stillalive

#include "yaml/source.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "yaml/unicode.hpp"

namespace stillalive::yaml {
namespace {

void decode_utf16(std::string_view bytes, Source& source) {
  const size_t high = source.encoding == Encoding::utf16_big ? 0 : 1;
  const auto take_unit = [&]() -> char32_t {
    if (bytes.size() < 2) fail_at(source, source.text.size(), "UTF-16 cut short; save the file as UTF-8");
    const auto unit =
        static_cast<unsigned char>(bytes[high]) << 8 | static_cast<unsigned char>(bytes[1 - high]);
    bytes.remove_prefix(2);
    return static_cast<char32_t>(unit);
  };
  while (!bytes.empty()) {
    std::optional<char32_t> code = take_unit();
    if (is_surrogate(*code)) code = join_surrogates(*code, take_unit());
    if (!code) fail_at(source, source.text.size(), "not valid UTF-16; save the file as UTF-8");
    append_utf8(source.text, *code);
  }
}

}  // namespace

Source decode(std::string_view path, std::string bytes) {
  Source source{.name = path == "-"                   ? "standard input"
                        : has_control_character(path) ? printable(path)
                                                      : std::string(path)};
  // Without a mark, YAML tells UTF-16 by the zero byte of its first character.
  if (bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0)) {
    source.encoding = Encoding::utf16_big;
  } else if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == 0)) {
    source.encoding = Encoding::utf16_little;
  }
  if (source.encoding == Encoding::utf8) {
    source.byte_order_mark = bytes.starts_with(utf8_mark);
    source.text = std::move(bytes.erase(0, source.byte_order_mark ? utf8_mark.size() : 0));
  } else {
    source.byte_order_mark = bytes[0] != 0 && bytes[1] != 0;
    decode_utf16(std::string_view(bytes).substr(source.byte_order_mark ? 2 : 0), source);
  }

  const auto is_ordinary = [](char byte) { return (byte >= ' ' && byte <= '~') || byte == '\n'; };
  for (std::string_view rest = source.text;;) {
    rest = {std::ranges::find_if_not(rest, is_ordinary), rest.end()};
    if (rest.empty()) break;
    const size_t offset = source.text.size() - rest.size();
    const auto code = take_utf8(rest);
    if (!code) fail_at(source, offset, "not valid UTF-8; save the file as UTF-8");
    if (!is_yaml_character(*code)) fail_at(source, offset, "a control character; remove it");
  }
  return source;
}

std::string encode(const Source& source) {
  return encode(std::string(source.byte_order_mark ? utf8_mark : "") + source.text, source.encoding);
}

std::string encode(std::string_view text, Encoding encoding) {
  if (encoding == Encoding::utf8) return std::string(text);
  std::string bytes;
  const auto append_unit = [&](char32_t unit) {
    const bool big = encoding == Encoding::utf16_big;
    bytes += static_cast<char>(big ? unit >> 8 : unit);
    bytes += static_cast<char>(big ? unit : unit >> 8);
  };
  for (std::string_view rest = text; !rest.empty();) {
    const char32_t code = take_utf8(rest).value_or(U'\uFFFD');
    if (code > 0xFFFF) append_unit(0xD800 + ((code - 0x10000) >> 10));
    append_unit(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return bytes;
}

std::string json_as_yaml(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    if (const auto code = surrogate_escape(json)) {
      append_utf8(text, *code);
      json.remove_prefix(12);
      continue;
    }
    const auto piece = json.substr(0, json.front() == '\\' ? 2 : 1);
    text += piece == "\\/" ? "/" : piece;
    json.remove_prefix(piece.size());
  }
  return text;
}

void fail_at(const Source& source, size_t offset, std::string_view message) {
  const auto before = std::string_view(source.text).substr(0, offset);
  const auto line = before.substr(before.rfind('\n') + 1);
  const auto column = std::ranges::count_if(line, [](char byte) { return !is_continuation(byte); });
  throw InputError(
      fmt::format("{}:{}:{}: {}", source.name, std::ranges::count(before, '\n') + 1, column + 1, message));
}

}  // namespace stillalive::yaml

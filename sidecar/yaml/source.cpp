#include "yaml/source.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "yaml/unicode.hpp"

namespace stillalive::yaml {
namespace {

// From the file's byte order to the machine's, or back.
void reorder(std::u16string& units, Encoding encoding) {
  using boost::endian::order;
  const order in_file = encoding == Encoding::utf16_big ? order::big : order::little;
  for (char16_t& unit : units) unit = boost::endian::conditional_reverse(unit, in_file, order::native);
}

void decode_utf16(std::string_view bytes, Source& source) {
  std::u16string units(bytes.size() / 2, 0);
  bytes.copy(reinterpret_cast<char*>(units.data()), units.size() * 2);
  reorder(units, source.encoding);
  for (auto next = units.begin(); next != units.end();) {
    const uint32_t code = Utf16::decode(next, units.end());
    if (!is_valid_codepoint(code))
      fail_at(source, source.text.size(), "not valid UTF-16; save the file as UTF-8");
    Utf8::encode(code, std::back_inserter(source.text));
  }
  if (bytes.size() % 2 != 0) fail_at(source, source.text.size(), "UTF-16 cut short; save the file as UTF-8");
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

  for (auto next = source.text.cbegin(); next != source.text.cend();) {
    const auto offset = static_cast<size_t>(next - source.text.cbegin());
    const uint32_t code = Utf8::decode(next, source.text.cend());
    if (!is_valid_codepoint(code)) fail_at(source, offset, "not valid UTF-8; save the file as UTF-8");
    if (!is_yaml_character(code)) fail_at(source, offset, "a control character; remove it");
  }
  return source;
}

std::string encode(std::string_view text, Encoding encoding) {
  if (encoding == Encoding::utf8) return std::string(text);
  auto units = boost::locale::conv::utf_to_utf<char16_t>(text.begin(), text.end());
  reorder(units, encoding);
  return {reinterpret_cast<const char*>(units.data()), units.size() * 2};
}

std::string json_as_yaml(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    if (const auto code = surrogate_escape(json)) {
      Utf8::encode(*code, std::back_inserter(text));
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
  const auto column = std::ranges::count_if(line, Utf8::is_lead);
  throw InputError(
      fmt::format("{}:{}:{}: {}", source.name, std::ranges::count(before, '\n') + 1, column + 1, message));
}

}  // namespace stillalive::yaml

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stillalive::yaml {

enum class Encoding { utf8, utf16_little, utf16_big };

// A user's file as UTF-8, with its original encoding so that it can be written back.
struct File {
  std::string name;  // for messages
  std::string text;  // valid UTF-8 with no byte-order mark; line breaks are unchanged
  Encoding encoding = Encoding::utf8;
  bool byte_order_mark = false;
};

// A large UTF-8 text in parts, to save the memory of joining them. No piece ends inside a scalar or a name.
using Pieces = std::span<const std::string_view>;

// `path` only names the file; "-" is standard input. Throws InputError unless it is UTF-8, or UTF-16 with a
// byte-order mark.
File decode(std::string_view path, std::string bytes);

// The inverse of decode, for a piece of text. It adds no byte-order mark.
std::string encode(std::string_view text, Encoding encoding);

// JSON without the escapes that readers of YAML, kubectl's among them, may refuse.
std::string json_as_yaml(std::string_view json);

constexpr std::string_view unrendered_template =
    "an unrendered template, not YAML; render it first, as with helm template";
constexpr std::string_view no_break_space =
    "a no-break space, as in text copied from a web page; write an ordinary space";

// Throws InputError "name:line:column: message" for a byte offset in the text.
[[noreturn]] void fail_at(const File& file, size_t offset, std::string_view message);

}  // namespace stillalive::yaml

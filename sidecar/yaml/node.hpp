#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive::yaml {

// null is an empty value, `~` or `null`. Other scalars are text: the reader guesses no types.
enum class Kind : uint8_t { null, scalar, sequence, map };

// A scalar is plain, quoted or block (`|`, `>`). A collection is block or flow (`[]`, `{}`).
enum class Style : uint8_t { plain, quoted, block, flow };

struct Node;

struct Entry {
  const Node* key;  // always a scalar or null
  const Node* value;
  bool merged = false;  // it was merged in by `<<`, so its text lies in another map
};

// An alias is a node with its own position and a copy of the content of its anchor.
struct Node {
  Kind kind = Kind::null;
  Style style = Style::plain;
  bool anchored = false;
  bool tagged = false;
  bool contested = false;  // a `<<` merges in a key that the map already has; parsers disagree on which wins
  bool folded = false;     // a placeholder for consecutive items that the reader has freed (see UseItem)
  uint32_t line = 0, column = 0;  // from 1
  uint32_t begin = 0, end = 0;    // bytes of File::text, with any anchor or tag, without trailing comments
  std::string text;
  std::vector<const Node*> items;
  std::vector<Entry> entries;  // as written, repeats included, `<<` left out; then the merged ones
  std::vector<Entry> merges;   // each `<<`
  const Node* alias_of = nullptr;

  // The value of a key, the last if it is repeated; a null node with line 0 if there is none.
  const Node& operator[](std::string_view key) const;
  const Entry* find(std::string_view key) const;

  explicit operator bool() const { return kind != Kind::null; }
};

}  // namespace stillalive::yaml

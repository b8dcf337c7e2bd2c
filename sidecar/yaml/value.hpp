#pragma once

#include <map>
#include <string>
#include <vector>

#include "yaml/reader.hpp"

namespace stillalive::yaml {

constexpr Bounds widest_bounds{.depth = 100, .nodes = 8'000'000, .expansion = 32'000'000};

// Why something that is valid YAML cannot be understood or changed safely. The command skips that part.
struct Obstacle {
  uint32_t line;
  std::string reason;
};

// The data of a piece of YAML as a mutable tree, with aliases and merges expanded.
struct Value {
  Kind kind = Kind::null;
  bool literal = false;  // a scalar that may be a number or a boolean, so it must stay unquoted
  uint32_t line = 0;     // of its key, if it has one; 0 if it was not read from the file
  const Node* origin = nullptr;
  std::string key;  // if its parent is a map
  std::string text;
  std::vector<Value> children;

  // Defined in value.cpp, since inlining them wherever a Value is built makes the program larger.
  Value();
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  explicit Value(const Node& node);
  static Value string(std::string_view text);
  static Value number(int64_t number);
  static Value empty(Kind kind);
  // One document of YAML or JSON. Throws InputError.
  static Value parse(std::string_view text, const Bounds& bounds = widest_bounds);

  // A null value if there is no such key.
  const Value& operator[](std::string_view name) const;
  const Value* find(std::string_view name) const;
  Value* find(std::string_view name);
  // The children of a sequence, and nothing for any other kind.
  const std::vector<Value>& items() const;
  std::map<std::string_view, const Value*> by_key() const;
  bool is_true() const;

  // A key that is new goes in front of `before`, or last.
  Value& set(std::string_view name, Value value, std::string_view before = {});
  // The collection under a key, made if it is missing or null. Throws Obstacle if it is something else.
  Value& open(std::string_view name, Kind wanted, std::string_view before = {});
  void erase(std::string_view name);
  // Lets it outlive the nodes that it was read from.
  void forget_origin();

  explicit operator bool() const { return kind != Kind::null; }
  // Compares the data only: not positions, nor the order of a map's keys.
  bool operator==(const Value& other) const;
  // A hash of what operator== compares, so that a value need not be kept for a later comparison.
  uint64_t fingerprint() const;
};

// Whether some reader of YAML 1.1 or 1.2 might take this, unquoted, for something other than text.
bool may_be_literal(std::string_view text);

}  // namespace stillalive::yaml

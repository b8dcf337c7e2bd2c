#pragma once

#include <nlohmann/json.hpp>

namespace stillalive {

using Json = nlohmann::ordered_json;

// Null if the key is missing, or `object` is not an object.
inline const Json& field(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

// The same for a path of keys through nested objects.
const Json& field(const Json& object, std::string_view key, const auto&... rest) {
  return field(field(object, key), rest...);
}

// Text from outside may not be UTF-8; this writes such bytes as U+FFFD instead of throwing.
inline std::string write_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stillalive

#pragma once

#include <nlohmann/json.hpp>

namespace stillalive {

using Json = nlohmann::ordered_json;

// Text from outside may not be UTF-8; this writes such bytes as U+FFFD instead of throwing.
inline std::string write_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stillalive

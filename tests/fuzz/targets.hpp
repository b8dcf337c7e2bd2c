#pragma once

#include <map>
#include <string_view>

namespace stillalive::fuzz {

// Returns whether the parser took the input. Throws if a promise is broken.
using Target = bool (*)(std::string_view input);

// By the name of each one's folder in corpus/.
const std::map<std::string_view, Target>& targets();

}  // namespace stillalive::fuzz

#pragma once

#include <string_view>

namespace stillalive {

std::string_view version();

}  // namespace stillalive

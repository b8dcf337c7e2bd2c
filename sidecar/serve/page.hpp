#pragma once

#include <string_view>

namespace stillalive {

// The body of GET /: page.html with page.js inside it. It never changes; the script reads /status.
std::string_view status_page();

}  // namespace stillalive

#include "base/version.hpp"

namespace stillalive {

std::string_view version() { return STILLALIVE_VERSION; }

}  // namespace stillalive

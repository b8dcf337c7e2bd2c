#include "serve/page.hpp"

namespace stillalive {

std::string_view status_page() {
  static constexpr std::string_view page =
#include "page.inc"  // written by page.cmake
      ;
  return page;
}

}  // namespace stillalive

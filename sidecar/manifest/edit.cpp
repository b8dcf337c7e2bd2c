#include "manifest/edit.hpp"

namespace stillalive::manifest {

std::string edited(std::string_view text, std::span<const Edit> edits, size_t begin, size_t end) {
  std::string result;
  for (const Edit& edit : edits) {
    result.append(text.substr(begin, edit.begin - begin)).append(edit.text);
    begin = edit.end;
  }
  return std::move(result.append(text.substr(begin, end - begin)));
}

}  // namespace stillalive::manifest

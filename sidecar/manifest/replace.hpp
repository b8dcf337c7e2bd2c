#pragma once

#include <string>
#include <vector>

namespace stillalive::manifest {

struct NewContent {
  std::string path;
  std::string bytes;
};

// Writes every file beside its original before it renames any, so a reader never sees half a file, and a full
// disk or a read-only folder changes none. Follows symbolic links, and keeps modes. Throws InputError.
void replace_files(const std::vector<NewContent>& files);

}  // namespace stillalive::manifest

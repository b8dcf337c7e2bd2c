#pragma once

#include "edit/edit.hpp"

namespace stillalive::manifest {

struct NewContent {
  std::string path;
  std::function<void(const Sink&)> write;
};

// Writes every file beside its original before it renames any, so a reader never sees half a file, and a full
// disk or a read-only folder changes none. Follows symbolic links, and keeps modes.
// A signal leaves no temporary file behind: signals are blocked for as long as one has a name.
// Throws InputError.
void replace_files(const std::vector<NewContent>& files);

}  // namespace stillalive::manifest

#pragma once

#include "manifest/edit.hpp"
#include "manifest/injection.hpp"

namespace stillalive::manifest {

struct Rewrite {
  Edits edits;
  std::vector<Note> notes;
  std::set<std::string> containers;  // the names of all that the file's workloads have
};

// Runs inject over a file. Each document that it edits is read back and must mean what was intended, or else
// it is left as it is. Throws InputError.
Rewrite rewrite(const yaml::Source& source, const InjectOptions& options);

}  // namespace stillalive::manifest

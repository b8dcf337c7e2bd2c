#pragma once

#include <stdexcept>

#include "edit/edit.hpp"
#include "inject/injection.hpp"
#include "manifest/long_lists.hpp"

namespace stillalive::manifest {

struct Rewrite {
  Edits edits;
  std::vector<Note> notes;
  std::set<std::string> containers;  // the names of all containers in the file's workloads
};

// An edited document does not mean what was intended. The fault is inject's own, not its input's.
struct ReadBackError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs inject over a file, and reads back each document that it edits. Throws InputError and ReadBackError.
// The result is the same for any `longest_whole_list`.
Rewrite rewrite(const yaml::File& file, const InjectOptions& options, size_t longest_whole_list = long_list);

}  // namespace stillalive::manifest

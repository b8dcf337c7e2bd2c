#pragma once

#include "inject/options.hpp"

namespace stillalive::manifest {

struct Note {
  uint32_t line;
  std::string text;
};

struct Injection {
  std::vector<Value> services;  // to go beside the workload
  std::vector<Note> notes;      // what was left unchanged, or may surprise the author
};

// Adds, updates or removes the sidecars of one workload. Throws InputError.
Injection inject(const yaml::File& file, Workload& workload, const InjectOptions& options);

}  // namespace stillalive::manifest

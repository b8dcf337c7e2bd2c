#pragma once

// What inject needs to undo its work, kept as JSON in an annotation of the pod. Every later release must be
// able to read it. Add keys freely, and raise its format only if an older release would do harm with them.

#include <set>

#include "manifest/workload.hpp"

namespace stillalive::manifest {

constexpr std::string_view record_annotation = "stillalive/injected";
constexpr std::array<std::string_view, 2> wired_probes{"livenessProbe", "readinessProbe"};

// One app container and its sidecar.
struct Entry {
  enum class Writer { inject, first_release, component };

  std::string app, sidecar;
  int64_t port = 0;
  Writer writer = Writer::inject;
  Value probes;  // the author's, under the keys of wired_probes
  bool add_liveness = false;
  bool shed = false;          // --shed is on; see quickened_keys
  std::set<std::string> set;  // the keys that --set has named; the values are in the sidecar
  std::string peers;          // the Service that --peers added
  bool faulthandler = false;  // --stacks added PYTHONFAULTHANDLER
  Value empty;                // the app's empty `env` or `lifecycle`, before --stacks filled it
  Value readyz_timeout;       // the timeoutSeconds that inject gave the readiness probe
  Value later_keys;           // keys from a later release, which are written back unchanged
};

struct Record {
  std::vector<Entry> entries;
  Value empty;         // the pod's empty maps and lists, which --remove leaves as they were written
  Value pull_secrets;  // those that inject added
  Value sharing;       // a map if inject turned shareProcessNamespace on; `was` holds any earlier value
  Value later_keys;

  const Entry* find(std::string_view app) const;
  bool has_sidecar(const Value& container) const;
  bool has_port(int64_t port) const;
};

// A new record if the pod has none. Throws InputError if it is damaged, or from a later format.
Record read_record(const yaml::File& file, const Workload& workload);

// Stores the record. If it has no entry, removes it instead, and undoes the changes to the pod as a whole.
void write_record(Workload& workload, const Record& record);

// Returns how many pull secrets the pod has now, or 0 if it had this one already.
size_t add_pull_secret(Workload& workload, Record& record, const std::string& name);

void share_process_namespace(Workload& workload, Record& record);

}  // namespace stillalive::manifest

#pragma once

#include <sys/types.h>

#include <memory>
#include <tuple>

#include "daemon/handover.hpp"
#include "report/report.hpp"

namespace stillalive {

// Loads the settings again, whole, when the config file, database.url_file or the pod's annotations change.
class Reloader {
 public:
  // In a worker that replaces another, this picks up that one's last good reload.
  Reloader(SettingsInput input, std::shared_ptr<const Settings> settings, Handover& handover,
           Counters& counters);

  const std::shared_ptr<const Settings>& settings() const { return settings_; }

  // Each returns whether the settings changed. A bad file is logged and counted, and changes nothing.
  bool reload();
  bool reload_if_changed(Time now);

 private:
  using FileStamp = std::tuple<ino_t, off_t, time_t, int64_t>;  // all zero for a missing file

  std::string fingerprint() const;
  void adopt(const SettingsInput& input);
  bool read_annotations_if_changed();
  bool reload_annotations();
  void note_failure(const std::exception& error);
  void log_changes(const Settings& before) const;

  SettingsInput input_;
  std::shared_ptr<const Settings> settings_;
  Handover& handover_;
  Counters& counters_;
  FileStamp annotations_stamp_;
  std::string loaded_, seen_;  // fingerprints
  Time next_look_;
};

}  // namespace stillalive

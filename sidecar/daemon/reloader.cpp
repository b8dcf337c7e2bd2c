#include "daemon/reloader.hpp"

#include <sys/stat.h>

#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "daemon/worker.hpp"
#include "settings/annotations.hpp"

namespace stillalive {
namespace {

// False for standard input or a pipe, which can be read only once, and might block.
bool is_rereadable(const std::string& path) {
  struct stat file{};
  return !path.empty() && path != "-" && (::stat(path.c_str(), &file) != 0 || S_ISREG(file.st_mode));
}

std::string contents_of(const std::string& path) {
  return is_rereadable(path) ? read_start(path, largest_config + 1).value_or("") : "";
}

// A Secret's file can be missing or empty for a moment, and a pipe is empty when read again. Turning the
// check off then would restart an app that only waits for its database.
void keep_last_database_url(const Settings& before, Settings& settings) {
  const std::string& file = settings.database_url_file;
  if (settings.database || !before.database || file.empty() || file != before.database_url_file) return;
  if (!trim(contents_of(file)).empty()) return;
  log::warn("database: going on with the last URL: " + std::exchange(settings.database_problem, ""));
  settings.database = before.database;
  add_database_ports(settings);
}

// Only the annotations that are settings, in the format of their file. Unlike the whole file, they fit in the
// Handover.
std::string tuning_of(std::string_view annotations) {
  std::string text;
  for (const auto& [key, given] : read_annotations(annotations).settings)
    text += fmt::format("{}{}=\"{}\"\n", annotation_prefix, key, given.values.front());
  return text;
}

void store(Kept<Handover::ConfigText>& kept, const std::string& text) {
  kept.store([&](auto& copy) { copy.size = text.copy(copy.bytes.data(), copy.bytes.size()); });
}

void restore(const Kept<Handover::ConfigText>& kept, std::string& text) {
  if (const auto* copy = kept.load()) text.assign(copy->bytes.data(), copy->size);
}

}  // namespace

Reloader::Reloader(SettingsInput input, std::shared_ptr<const Settings> settings, Handover& handover,
                   Counters& counters)
    : input_(std::move(input)), settings_(std::move(settings)), handover_(handover), counters_(counters) {
  if (settings_->annotation_problems.empty())
    input_.good_annotations_text = tuning_of(input_.annotations_text);
  if (read_annotations_if_changed() || handover.restarts > 0) {
    restore(handover.config, input_.file_text);
    restore(handover.tuning, input_.good_annotations_text);
    try {
      adopt(input_);
    } catch (const InputError& error) {
      log::warn(fmt::format("going on with the settings of the start: {}", error.what()));
    }
  }
  loaded_ =
      (is_rereadable(input_.file_name) ? input_.file_text : "") + contents_of(settings_->database_url_file);
  seen_ = loaded_;
}

// Compares contents, since a ConfigMap changes by the swap of a symlink, and the file's time can stay the
// same.
std::string Reloader::fingerprint() const {
  return contents_of(input_.file_name) + contents_of(settings_->database_url_file);
}

bool Reloader::reload_if_changed(Time now) {
  if (now < next_look_) return false;
  next_look_ = now + 900ms;  // under the second between steps, so that each of them looks
  // A change must be seen twice in a row, so that a half-written file is not loaded.
  const std::string before = std::exchange(seen_, fingerprint());
  if (seen_ != loaded_ && seen_ == before && reload()) return true;
  return reload_annotations();
}

// The file may be large, so it is read only when its stamp changes. The kubelet replaces it whole, so it is
// never half-written.
bool Reloader::read_annotations_if_changed() {
  const std::string& path = settings_->annotations_file;
  struct stat file{};
  if (path.empty() || ::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) file = {};
  const FileStamp stamp{file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
  if (std::exchange(annotations_stamp_, stamp) == stamp) return false;
  std::string text = stamp == FileStamp() ? "" : read_annotations_file(path);
  if (text == input_.annotations_text) return false;
  input_.annotations_text = std::move(text);
  return true;
}

// Uses the last good config file, so that a bad one cannot block a hold or a bypass.
bool Reloader::reload_annotations() {
  const auto before = settings_;
  try {
    if (read_annotations_if_changed()) adopt(input_);
  } catch (const InputError& error) {
    note_failure(error);
  }
  if (settings_ == before || *settings_ == *before) return false;  // only other annotations changed
  ++(settings_->annotation_problems.empty() ? counters_.reloads : counters_.failed_reloads);
  if (settings_->shown != before->shown) log_changes(*before);
  return true;
}

void Reloader::note_failure(const std::exception& error) {
  ++counters_.failed_reloads;
  log::write(log::Level::error, fmt::format("reload failed, and nothing changed: {}", error.what()));
}

void Reloader::adopt(const SettingsInput& input) {
  Settings settings = load_settings_to_run(input);
  keep_last_database_url(*settings_, settings);
  load_libraries(settings);
  if (settings.listen != settings_->listen) {
    log::warn(fmt::format("listen stays {} until the sidecar is restarted", settings_->listen.text()));
    settings.listen = settings_->listen;
  }
  settings_ = std::make_shared<const Settings>(std::move(settings));
  if (!settings_->annotation_problems.empty()) return;
  input_.good_annotations_text = tuning_of(input.annotations_text);
  store(handover_.tuning, input_.good_annotations_text);
}

bool Reloader::reload() {
  const auto before = settings_;
  loaded_ = fingerprint();
  try {
    SettingsInput input = input_;
    if (is_rereadable(input.file_name)) input.file_text = read_input(input.file_name, largest_config);
    adopt(input);
    input_.file_text = std::move(input.file_text);
  } catch (const InputError& error) {
    note_failure(error);
    return false;
  }
  if (before->database_url_file != settings_->database_url_file) loaded_ = fingerprint();
  store(handover_.config, input_.file_text);
  ++counters_.reloads;
  log_changes(*before);
  return *before != *settings_;
}

void Reloader::log_changes(const Settings& before) const {
  std::string changes;
  for (const auto& [key, values] : settings_->shown) {
    if (before.shown.at(key) != values) changes += (changes.empty() ? "" : ", ") + key;
  }
  if (changes.empty()) changes = before != *settings_ ? "a secret" : "nothing";
  log::info(fmt::format("settings reloaded: {} changed", changes));
}

}  // namespace stillalive

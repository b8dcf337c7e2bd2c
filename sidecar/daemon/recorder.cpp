#include "daemon/recorder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace stillalive {
namespace {

Descriptor open_to_append(const std::string& path, int flags) {
  return Descriptor(::open(path.c_str(), flags | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0644));
}

}  // namespace

Recorder::Recorder(const std::string& path) : file_(open_to_append(path, O_WRONLY)) {
  struct stat file{};
  std::array<char, PATH_MAX> real{};
  const bool is_open = file_ && ::fstat(file_.get(), &file) == 0;
  is_stream_ = is_open && !S_ISREG(file.st_mode);
  if (is_stream_) return;
  if (!is_open || ::realpath(path.c_str(), real.data()) == nullptr) {
    const std::string cause = error_text(errno);
    throw InputError(fmt::format("--record: cannot write {}: {}", printable(path), cause));
  }
  path_ = real.data();
  file_ = Descriptor();  // left open in the keeper, it would take up disk space after a worker removed it
}

void Recorder::begin(std::string head) {
  if (head == head_) return;
  head_ = std::move(head);
  if (is_stream_) return write(head_);
  if (!can_go_on()) start_part();
}

bool Recorder::can_go_on() {
  file_ = open_to_append(path_, O_RDWR);
  struct stat file{};
  ::fstat(file_.get(), &file);
  size_ = static_cast<size_t>(file.st_size);
  // Times in the file count from the node's boot, so a file from before a reboot cannot be continued.
  const bool is_of_this_boot =
      std::chrono::seconds(std::time(nullptr) - file.st_mtime) < Clock::now() - Clock::boot;
  char last = 0;
  return is_of_this_boot && size_ <= largest_part && read_start(path_, head_.size()) == head_ &&
         ::pread(file_.get(), &last, 1, file.st_size - 1) == 1 && last == '\n';
}

// If the file cannot be renamed, as when it is a mount point, it is only truncated.
void Recorder::start_part() {
  if (size_ > head_.size() && size_ <= largest_part) ::rename(path_.c_str(), (path_ + ".1").c_str());
  file_ = open_to_append(path_, O_WRONLY | O_TRUNC);
  size_ = 0;
  write(head_);
}

void Recorder::add(std::string_view line) {
  if (!is_stream_ && head_.size() + line.size() > largest_part) {
    if (!std::exchange(has_warned_, true)) log::warn("--record: a step is too large, and is left out");
    return;
  }
  if (!is_stream_ && (size_ == 0 || size_ + line.size() > largest_part)) start_part();
  if (size_ > 0 || is_stream_) write(line);
}

void Recorder::write(std::string_view line) {
  const auto written = ::write(file_.get(), line.data(), line.size());
  if (written == std::ssize(line)) {
    size_ += line.size();
    return;
  }
  const std::string cause = error_text(written < 0 ? errno : ENOSPC);
  if (!std::exchange(has_warned_, true)) log::warn(fmt::format("--record: steps are being lost: {}", cause));
  // Cut off the half-written line, which would spoil a replay. Then free space: remove FILE.1, or if there is
  // none, have the next line start a new part.
  if (is_stream_ || ::ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) return;
  if (::unlink((path_ + ".1").c_str()) != 0 && size_ > head_.size()) size_ = 0;
}

}  // namespace stillalive

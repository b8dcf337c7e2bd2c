#include "edit/replace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive::manifest {
namespace {

// After begin(), signals are blocked until this is destroyed.
class SignalHold {
 public:
  SignalHold() { ::sigprocmask(SIG_BLOCK, nullptr, &before_); }
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;
  ~SignalHold() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

  static void begin() {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
  }

 private:
  sigset_t before_{};
};

// A temporary file in the folder of the file that it will replace. It is deleted unless commit() succeeds.
class Draft {
 public:
  explicit Draft(const NewContent& file) : file_(file) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  void write() {
    std::array<char, PATH_MAX> resolved{};
    struct stat status{};
    require(::realpath(file_.path.c_str(), resolved.data()) && ::stat(resolved.data(), &status) == 0);
    if (!S_ISREG(status.st_mode))
      throw InputError(printable(file_.path) + ": not a regular file; leave out --in-place");
    require(::access(resolved.data(), W_OK) == 0);
    target_ = resolved.data();
    const int draft = create();
    file_.write([&](std::string_view piece) {
      require(std::fwrite(piece.data(), 1, piece.size(), stream_.get()) == piece.size());
    });
    require(std::fflush(stream_.get()) == 0);
    // Only root may change a file's owner, so a refusal is no error.
    require(::fchown(draft, status.st_uid, status.st_gid) == 0 || errno == EPERM || errno == EINVAL);
    require(::fchmod(draft, status.st_mode & 07777) == 0 && ::fsync(draft) == 0);
    // An O_TMPFILE file is lost when it is closed. If descriptors run short, link it now to free its own.
    if (draft + 8 > ::sysconf(_SC_OPEN_MAX)) close();
  }

  // Links the file into its folder first, if it has no name yet.
  void close() {
    if (path_.empty()) {
      SignalHold::begin();
      const int draft = ::fileno(stream_.get());
      struct stat status{};
      require(::fstat(draft, &status) == 0);
      std::string path = fmt::format("{}.stillalive-{}", folder(), status.st_ino);
      require(::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", draft).c_str(), AT_FDCWD, path.c_str(),
                       AT_SYMLINK_FOLLOW) == 0);
      path_ = std::move(path);
    }
    stream_.reset();
  }

  void commit() {
    require(::rename(path_.c_str(), target_.c_str()) == 0);
    path_.clear();
  }

 private:
  std::string folder() const { return target_.substr(0, target_.rfind('/') + 1); }

  int create() {
    Descriptor draft(::open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
    // NFS and most FUSE file systems lack O_TMPFILE, and linking such a file needs /proc.
    if (!draft || ::access("/proc/self/fd", X_OK) != 0) {
      SignalHold::begin();
      std::string path = folder() + ".stillalive-XXXXXX";
      draft = Descriptor(::mkstemp(path.data()));
      require(draft.get() >= 0);
      path_ = std::move(path);
    }
    stream_.reset(::fdopen(draft.get(), "w"));
    require(stream_ != nullptr);
    return draft.release();
  }

  void require(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = error_text(errno);
    throw InputError(fmt::format("{}: cannot write it: {}", printable(file_.path), cause));
  }

  const NewContent& file_;
  std::string target_, path_;
  std::unique_ptr<FILE, int (*)(FILE*)> stream_{nullptr, std::fclose};
};

}  // namespace

void replace_files(const std::vector<NewContent>& files) {
  const SignalHold hold;
  std::list<Draft> drafts;
  for (const auto& file : files) drafts.emplace_back(file).write();
  for (auto& draft : drafts) draft.close();
  for (auto& draft : drafts) draft.commit();
}

}  // namespace stillalive::manifest

#include "manifest/replace.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive::manifest {
namespace {

// A new file beside the one that it will replace. It is deleted unless it does.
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
    std::string path = target_.substr(0, target_.rfind('/')) + "/.stillalive-XXXXXX";
    const Descriptor draft(::mkstemp(path.data()));
    require(draft.get() >= 0);
    path_ = path;
    for (std::string_view rest = file_.bytes; !rest.empty();) {
      const auto count = ::write(draft.get(), rest.data(), rest.size());
      require(count >= 0);
      rest.remove_prefix(static_cast<size_t>(count));
    }
    // Only root may give a file away.
    require(::fchown(draft.get(), status.st_uid, status.st_gid) == 0 || errno == EPERM || errno == EINVAL);
    require(::fchmod(draft.get(), status.st_mode & 07777) == 0 && ::fsync(draft.get()) == 0);
  }

  void commit() {
    require(::rename(path_.c_str(), target_.c_str()) == 0);
    path_.clear();
  }

 private:
  void require(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = error_text(errno);
    throw InputError(fmt::format("{}: cannot write it: {}", printable(file_.path), cause));
  }

  const NewContent& file_;
  std::string target_, path_;
};

}  // namespace

void replace_files(const std::vector<NewContent>& files) {
  std::list<Draft> drafts;
  for (const auto& file : files) drafts.emplace_back(file).write();
  for (auto& draft : drafts) draft.commit();
}

}  // namespace stillalive::manifest

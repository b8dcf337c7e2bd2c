#include "pods/kubectl.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/client.hpp"

namespace stillalive::pods {
namespace {

constexpr int not_found = 127;  // a shell's exit status for a missing command

int checked(int result) {
  if (result < 0) throw Unreachable("kubectl cannot be run: " + error_text(errno));
  return result;
}

}  // namespace

Kubectl::Kubectl(std::vector<std::string> words, Duration timeout, bool on_terminal)
    : deadline_(Clock::now() + timeout), errors_(checked(::memfd_create("errors", MFD_CLOEXEC))) {
  words.insert(words.begin(), "kubectl");
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC));
  output_ = Descriptor(ends[0]);
  const Descriptor writing_end(ends[1]);
  pid_ = checked(::fork());
  if (pid_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // so that no port-forward outlives this process
  ::dup2(writing_end.get(), STDOUT_FILENO);
  if (!on_terminal) {
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::dup2(errors_.get(), STDERR_FILENO);
  }
  ::execvp(argv[0], argv.data());
  ::_exit(not_found);
}

Kubectl::~Kubectl() {
  if (pid_ < 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Kubectl::read(size_t limit, std::string_view enough) {
  std::string text;
  std::array<char, 65536> buffer{};
  for (;;) {
    pollfd output{output_.get(), POLLIN};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    if (left <= 0ms || ::poll(&output, 1, static_cast<int>(left.count())) <= 0)
      throw Unreachable("kubectl did not finish in time");
    const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    text.append(buffer.data(), static_cast<size_t>(count));
    if (text.size() > limit) throw Unreachable(fmt::format("the answer is over {} MiB", limit >> 20));
    if (!enough.empty() && text.find(enough) != text.npos) return text;
  }
  int status = 0;
  ::waitpid(std::exchange(pid_, -1), &status, 0);
  if (status == 0) return text;
  if (WEXITSTATUS(status) == not_found) throw Unreachable("kubectl cannot be run; is it on the PATH?");
  throw Unreachable(complaint().empty() ? "kubectl failed" : complaint());
}

std::string Kubectl::complaint() const {
  std::array<char, 16384> buffer{};
  const ssize_t count = std::max<ssize_t>(0, ::pread(errors_.get(), buffer.data(), buffer.size(), 0));
  const auto text = trim({buffer.data(), static_cast<size_t>(count)});
  return printable(text.substr(text.rfind('\n') + 1), 400);
}

}  // namespace stillalive::pods

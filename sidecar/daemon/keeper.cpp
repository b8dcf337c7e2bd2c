#include "daemon/keeper.hpp"

#include <link.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

#include "base/file.hpp"
#include "base/format.hpp"
#include "protocol/proc.hpp"

namespace stillalive {
namespace {

// These limits count only time that the keeper spent in its own waits. So a worker is not taken for wedged
// after the whole container was frozen.
constexpr Duration between_looks = 500ms;        // waking up is most of what an idle sidecar costs
constexpr Duration between_close_looks = 100ms;  // while a caller waits
constexpr Duration longest_unserved = 200ms;     // the next worker still answers within the kubelet's second
constexpr Duration longest_unwatched = 5s;       // /livez passes meanwhile
constexpr Duration longest_starved = 8s;
constexpr Duration time_to_stop = 3s;

constexpr Duration time_to_start = 1s;  // a worker that exits sooner has failed to start
// The keeper exits after this many failed starts in a row. It retries because a shortage of memory or
// descriptors may end sooner than the kubelet would restart the sidecar.
constexpr int most_failed_starts = 6;

bool has_advanced(uint64_t& seen, uint64_t now) { return std::exchange(seen, now) != now; }

// Unmaps code that the keeper ran only to read the settings, which is a fifth of the sidecar's memory.
// Whatever it runs again comes back from the page cache.
void release_code_pages() {
  const auto release = [](dl_phdr_info* object, size_t, void*) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const uintptr_t slack = start % static_cast<uintptr_t>(::getpagesize());
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      ::madvise(reinterpret_cast<void*>(start - slack), segment.p_memsz + slack, MADV_DONTNEED);
    }
    return 0;
  };
  ::dl_iterate_phdr(release, nullptr);
}

class Keeper {
 public:
  Keeper(int listener, Handover& handover) : listener_(listener), handover_(handover) {
    sigemptyset(&signals_);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&signals_, signal);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  int run(const std::function<void(Handover&)>& work) {
    for (;;) {
      if (worker_ <= 0 && stopping_) return exit_status_;
      if (worker_ <= 0) start(work);
      const Duration pause = unserved_ ? between_close_looks : between_looks;
      const timespec timeout{.tv_nsec = pause / 1ns};
      const int signal = sigtimedwait(&signals_, nullptr, &timeout);
      if (signal == SIGCHLD) {
        reap();
      } else if (signal > 0) {
        stopping_ = stopping_ || signal != SIGHUP;
        if (worker_ > 0) ::kill(worker_, signal);
      } else if (errno == EAGAIN && worker_ > 0 && is_wedged(pause)) {
        wedged_ = true;
        ::kill(worker_, SIGKILL);
      }
    }
  }

 private:
  void start(const std::function<void(Handover&)>& work) {
    // A worker that dies at once must not take a whole core.
    std::this_thread::sleep_for(started_ + 50ms * (1 << failed_starts_) - Clock::now());
    started_ = Clock::now();
    unserved_.reset();
    unwatched_ = 0s;
    handover_.serving_thread = 0;
    wedged_ = false;
    const pid_t keeper = ::getpid();
    worker_ = ::fork();
    if (worker_ < 0) return note_failed_start("fork: " + std::generic_category().message(errno));
    if (worker_ > 0) return release_code_pages();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == keeper) work(handover_);
    ::_exit(1);
  }

  void reap() {
    int status = 0;
    // Wait for any child: as PID 1, the keeper inherits the orphans of `kubectl exec`.
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child != worker_) continue;
      worker_ = 0;
      exit_status_ = stopping_ && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
      ++handover_.restarts;
      handover_.last_wait_status = status;
      handover_.last_was_wedged = wedged_;
      if (stopping_) continue;
      if (WIFEXITED(status) && WEXITSTATUS(status) != 0 && Clock::now() - started_ < time_to_start) {
        note_failed_start(fmt::format("it exited with status {}", WEXITSTATUS(status)));
      } else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL && handover_.serving_thread == 0) {
        note_failed_start(fmt::format("it died of signal {}", WTERMSIG(status)), true);
      } else {
        failed_starts_ = 0;
        has_run_ = true;
      }
    }
  }

  // The worker has logged its own error. If none has ever run, there is no retry, unless it died of a signal,
  // which may have come from outside.
  void note_failed_start(const std::string& cause, bool by_signal = false) {
    if (++failed_starts_ == most_failed_starts || (!has_run_ && !by_signal))
      throw std::runtime_error("the worker cannot start: " + cause);
  }

  bool is_wedged(Duration slept) {
    pollfd listener{.fd = listener_, .events = POLLIN};
    const bool caller_waits = ::poll(&listener, 1, 0) > 0;
    const bool has_served = has_advanced(connections_accepted_, handover_.connections_accepted);
    const bool has_watched = has_advanced(steps_taken_, handover_.steps_taken);
    unserved_ = unserved_ && !has_served ? *unserved_ + slept : 0s;
    if (!caller_waits) unserved_.reset();
    unwatched_ = has_watched ? 0s : unwatched_ + slept;
    const pid_t serving = handover_.serving_thread;
    return is_overdue(unserved_.value_or(0s) - longest_unserved, serving != 0 ? serving : worker_) ||
           is_overdue(unwatched_ - longest_unwatched, worker_) ||
           (stopping_ && (stopping_for_ += slept) >= time_to_stop);
  }

  // `excess` is how far the thread is past its limit. One that is runnable or waits for the disk may only be
  // short of resources, and a new worker would be no faster. It may also be spinning, so it is still
  // replaced, but longest_starved later.
  bool is_overdue(Duration excess, pid_t thread) const {
    if (excess < 0s) return false;
    const auto line = read_start(fmt::format("/proc/{}/task/{}/stat", worker_, thread), 1024);
    const auto stat = read_proc_stat(line.value_or(""));
    return excess >= longest_starved || !stat || (stat->state != 'R' && stat->state != 'D');
  }

  int listener_;
  Handover& handover_;
  sigset_t signals_{};
  pid_t worker_ = 0;
  Time started_;
  uint64_t connections_accepted_ = 0, steps_taken_ = 0;
  std::optional<Duration> unserved_;  // nothing while no caller waits
  Duration unwatched_{}, stopping_for_{};
  int exit_status_ = 0, failed_starts_ = 0;
  bool has_run_ = false, stopping_ = false, wedged_ = false;
};

}  // namespace

int keep(int listener, const std::function<void(Handover&)>& work) {
  void* shared = ::mmap(nullptr, sizeof(Handover), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return Keeper(listener, *new (shared) Handover).run(work);
}

}  // namespace stillalive

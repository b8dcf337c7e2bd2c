#include "daemon/worker.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#ifdef STILLALIVE_LEAK_CHECK
#include <sanitizer/lsan_interface.h>
#endif

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/version.hpp"
#include "daemon/reloader.hpp"
#include "daemon/scheduling.hpp"
#include "daemon/steering.hpp"
#include "daemon/watcher.hpp"
#include "observe/stacks.hpp"
#include "report/recording.hpp"
#include "serve/server.hpp"

namespace stillalive {
namespace {

void greet(const Settings& settings, const Handover& handover) {
  if (handover.restarts == 0) {
    log::info(fmt::format("stillalive {} on {}, watching {}{}", version(), settings.listen.text(),
                          settings.app_url->masked(), settings.observe_only ? " in observe mode" : ""));
    return;
  }
  const int status = handover.last_wait_status;
  log::warn(fmt::format("the worker {} and was replaced",
                        handover.last_was_wedged ? "was wedged"
                        : WIFSIGNALED(status)    ? fmt::format("died of signal {}", WTERMSIG(status))
                                              : fmt::format("exited with status {}", WEXITSTATUS(status))));
}

// Without destructors: a thread may be stuck in DNS or on a full log, and the kernel frees everything anyway.
[[noreturn]] void stop() {
  log::info("stopping");
  log::flush();
#ifdef STILLALIVE_LEAK_CHECK
  __lsan_do_leak_check();
#endif
  ::_exit(0);
}

// Fails the start if descriptors are so short that the worker could not accept a probe and ask the app at
// once.
void require_spare_descriptors() {
  std::array<Descriptor, 4> spare;
  for (Descriptor& each : spare) {
    each = Descriptor(::open("/", O_PATH | O_CLOEXEC));
    if (!each) throw std::system_error(errno, std::generic_category(), "descriptors for connections");
  }
}

class Worker {
 public:
  Worker(const WorkerSetup& setup, Handover& handover)
      : recorder_(setup.recorder.get()),
        counters_{.worker_restarts = handover.restarts},
        reloader_(setup.input, setup.settings, handover, counters_),
        prestop_([this] { network_.loop.post([this] { start_taking_stacks(); }); }),
        server_(
            setup.listener, shared_, handover.redirect_proofs, prestop_,
            [this] { post_once(asked_, &Watcher::on_probe); }, handover.connections_accepted),
        watcher_(network_, counters_, shared_, handover, hooks()) {
    log::configure(reloader_.settings()->log_level, reloader_.settings()->log_format);
    greet(*reloader_.settings(), handover);
    configure();
    network_.loop.on_signal(SIGTERM, stop);
    network_.loop.on_signal(SIGINT, stop);
    network_.loop.on_signal(SIGHUP, [this] {
      if (reloader_.reload()) configure();
      watcher_.step();
    });
  }

  void run(Handover& handover) {
    require_spare_descriptors();
    watcher_.step();  // there must be a report before anyone is answered
    std::thread([this, &handover] {
      handover.serving_thread = ::gettid();
      pthread_setname_np(pthread_self(), "serving");
      ask_for_short_slices();
      server_.run();
    }).detach();
    pthread_setname_np(pthread_self(), "watching");
    network_.loop.run();
  }

 private:
  void configure() {
    const Settings& settings = *reloader_.settings();
    watcher_.configure(settings_in_effect(reloader_.settings()));
    prestop_.is_on = settings.stacks != Runtime::off;
    if (recorder_ != nullptr) recorder_->begin(write_line(settings.limits));
    if (!settings.database_problem.empty())
      log::warn("database: the check is off: " + settings.database_problem);
    if (settings.database && !settings.database->caveat.empty())
      log::warn("database: " + settings.database->caveat);
    for (const auto& warning : settings.warnings) log::warn(warning);
  }

  // Called on the serving thread. Posts `work` unless it is already pending, so that a burst of probes costs
  // one wake-up.
  void post_once(std::atomic<bool>& is_posted, void (Watcher::*work)()) {
    if (is_posted.exchange(true)) return;
    network_.loop.post([this, &is_posted, work] {
      is_posted = false;
      (watcher_.*work)();
    });
  }

  void start_taking_stacks() {
    const auto take = [this, settings = reloader_.settings(), idle_loop = watcher_.threads().idle_loop(),
                       deadline = Clock::now() + PreStop::time_for_stacks] {
      take_stacks(*settings, idle_loop, network_.own_sockets, deadline);
    };
    const auto done = [this] {
      prestop_.is_taking = false;
      server_.notify();
    };
    if (!prestop_.is_on || !network_.loop.in_background(take, done)) done();
  }

  Watcher::Hooks hooks() {
    Watcher::Hooks hooks{.on_settled = [this] { server_.notify(); },
                         .before_step =
                             [this](Time now) {
                               if (reloader_.reload_if_changed(now)) configure();
                             }};
    if (recorder_ != nullptr) {
      hooks.on_observation = [this](const Observation& seen, Time now) {
        recorder_->add(write_line({now.time_since_epoch(), seen}));
      };
    }
    return hooks;
  }

  Recorder* recorder_;
  Network network_;
  Counters counters_;
  SharedState shared_{[this] { post_once(woken_, &Watcher::step); }};
  std::atomic<bool> asked_ = false, woken_ = false;
  Reloader reloader_;
  PreStop prestop_;
  Server server_;
  Watcher watcher_;
};

}  // namespace

void work(const WorkerSetup& setup, Handover& handover) {
  log::configure(setup.settings->log_level, setup.settings->log_format);
  try {
    (new Worker(setup, handover))->run(handover);
  } catch (const std::exception& error) {
    log::write(log::Level::error, fmt::format("the worker failed: {}", error.what()));
  }
  log::flush();
  ::_exit(1);
}

void load_libraries(const Settings& settings) {
  for (const auto& url : {settings.app_url, settings.liveness_url, settings.startup_url, settings.slots_url,
                          settings.lag_url}) {
    if (url) load_library_for(url->scheme);
  }
}

}  // namespace stillalive

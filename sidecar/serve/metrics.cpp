#include "serve/metrics.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/log.hpp"
#include "base/version.hpp"
#include "protocol/proc.hpp"

namespace stillalive {
namespace {

using Text = std::string_view;

class Page {
 public:
  explicit Page(Text prefix) : prefix_(prefix) {}

  Page& family(Text name, Text type, Text help) {
    name_ = fmt::format("{}{}", prefix_, name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }
  Page& gauge(Text name, Text help) { return family(name, "gauge", help); }
  // A gauge whose value is unknown is left out.
  template <class Value>
  void gauge(Text name, Text help, const std::optional<Value>& value) {
    if (value) gauge(name, help).add(*value);
  }
  void gauge(Text name, Text help, std::optional<Duration> value) {
    if (value) gauge(name, help).add(seconds(*value));
  }
  Page& counter(Text name, Text help) { return family(name, "counter", help); }

  void add(auto value, Text suffix = "") {
    text += fmt::format("{}{} {}\n", name_, suffix, static_cast<double>(value));
  }
  void add(auto value, Text label, Text label_value) {
    add(value, fmt::format("{{{}=\"{}\"}}", label, label_value));
  }
  void add_each(const auto& values, Text label, const auto& label_values) {
    for (size_t i = 0; i < values.size(); ++i) add(values.at(i), label, label_values.at(i));
  }

  void histogram(Text name, Text help, const Histogram& histogram) {
    family(name, "histogram", help);
    uint64_t total = 0;
    for (size_t i = 0; i < histogram.counts.size(); ++i) {
      const auto bound = i < Histogram::bounds.size() ? fmt::format("{}", Histogram::bounds.at(i)) : "+Inf";
      add(total += histogram.counts.at(i), fmt::format("_bucket{{le=\"{}\"}}", bound));
    }
    add(histogram.sum, "_sum");
    add(total, "_count");
  }

  std::string text;

 private:
  Text prefix_;
  std::string name_;
};

void add_verdict(Page& page, const Report& report, Time now) {
  page.gauge("state", "1 for the present state of the app.");
  for (const Text state : state_names) page.add(state == name(report.state(now)), "state", state);
  page.gauge("ready", "1 while /readyz passes.").add(report.is_ready(now));
  page.gauge("observe_mode", "1 if /livez passes whatever the state.").add(report.observe_only);
  page.gauge("bypass_mode", "1 while the probes follow the app's own routes.").add(report.limits.bypass);
  page.gauge("hold_seconds", "For how much longer restarts are held off; 0 without a hold.")
      .add(seconds(std::max<Duration>(0s, report.steering->held_until - now)));
  page.gauge("bad_annotations", "Annotations of the pod that could not be applied.")
      .add(report.steering->problems.size());
  page.gauge(
          "probe_redirected",
          "1 while the kubelet's probe is sent on to the app, so that the sidecar does not know its result.")
      .add(report.assessment.verdict.passes_for_kubelet, "probe", "liveness");
  page.add(report.redirects_readiness, "probe", "readiness");
  page.gauge("starting_or_stopping", "1 while the pod is starting or being deleted, as its probes show.")
      .add(report.assessment.phase.is_in_transition());
  page.gauge("app_refuses_sidecar",
             "1 if app.url has never passed for the sidecar, but seems to for the kubelet.")
      .add(report.assessment.phase.refuses_sidecar());
  page.counter("deaths_total", "Times the app was found dead, in observe mode too.");
  for (size_t i = 0; i < reason_count; ++i)
    page.add(report.counters.deaths.at(i), "reason", name(static_cast<Reason>(i)));
  page.counter("app_restarts_total", "New runs of the app, by the state that the last run was in.")
      .add_each(report.counters.app_restarts, "state", state_names);
}

void add_measurements(Page& page, const Assessment& assessment, Time now) {
  const Facts& facts = assessment.verdict.facts;
  page.gauge("loop_lag_max_seconds", "The worst lag of the last 10 s, a stall still under way included.",
             assessment.lag.worst(now));
  page.gauge("loop_utilization", "The share of recent requests that the app could not take at once.",
             assessment.utilization);
  page.gauge("request_wait_seconds", "How long a request that arrives now would wait.",
             facts.measured.request_wait);
  page.gauge("clients_unanswered_seconds",
             "For how long clients have gone unanswered; 0 while they are served.",
             facts.measured.unanswered);
  if (facts.listeners) {
    page.gauge("accept_queue_length", "Connections that the app has not yet accepted.")
        .add(facts.listeners->queue_length);
    page.gauge("accept_queue_limit", "The backlog of the app's listeners.").add(facts.listeners->queue_limit);
  }
  if (facts.clients) {
    page.gauge("waiting_requests", "Unanswered requests whose clients wait.").add(facts.clients->waiting);
    page.gauge("abandoned_requests", "Unanswered requests whose clients have left.")
        .add(facts.clients->abandoned);
  }
}

void add_evidence(Page& page, const Assessment& assessment, const Counters& counters) {
  page.histogram("loop_lag_seconds",
                 "How long the app took to read a request, or to take a canary or answer lag.url.",
                 counters.lags);
  page.gauge("socket_evidence", "1 if sock_diag shows the app's sockets.")
      .add(assessment.verdict.facts.sockets_visible);
  page.counter("app_checks_total", "Requests to app.url, by how they ended.")
      .add_each(counters.checks.results, "result", check_results);
  page.histogram("app_check_duration_seconds", "How long requests to app.url took.",
                 counters.checks.durations);
  page.gauge("app_checks_in_flight", "Requests to app.url under way.").add(counters.checks.in_flight);
  if (assessment.process && assessment.process->visible) {
    page.counter("app_cpu_seconds_total", "CPU time of the app's processes.")
        .add(seconds(assessment.process->cpu));
    page.counter("app_run_queue_wait_seconds_total", "Time that the app's threads waited for a CPU.")
        .add(seconds(assessment.process->run_queue_wait));
  }
  if (assessment.database && assessment.database->health != DatabaseHealth::unchecked) {
    page.gauge("database_up", "0 if the sidecar's own check finds an outage.")
        .add(assessment.database->health != DatabaseHealth::down);
  }
  page.counter("database_connections_total",
               "Connections that the sidecar has tried to make to the database.")
      .add(counters.database_connections);
}

void add_sidecar(Page& page, const Counters& counters, const ProbeCounts& probes) {
  constexpr std::array<Text, 3> probe_names{"livez", "readyz", "healthz"},
      results{"pass", "fail", "redirect"};
  page.counter("probe_requests_total", "Probes answered.");
  for (size_t i = 0; i < probes.size(); ++i) {
    for (size_t result = 0; result < results.size(); ++result)
      page.add(probes.at(i).at(result),
               fmt::format(R"({{probe="{}",result="{}"}})", probe_names.at(i), results.at(result)));
  }
  page.counter("reloads_total", "Reloads of the settings.").add(counters.reloads, "result", "ok");
  page.add(counters.failed_reloads, "result", "failed");
  page.counter("worker_restarts_total", "Times the keeper replaced the worker.")
      .add(counters.worker_restarts);
  page.counter("log_lines_dropped_total", "Lines lost because standard error was not read.")
      .add(log::lines_dropped());
  page.gauge("build_info", "The version, as a label.").add(1, "version", version());
}

std::string write_process_metrics() {
  Page page("process_");
  timespec cpu{}, uptime{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const auto in_seconds = [](timespec time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  };
  static const double booted =
      seconds(std::chrono::system_clock::now().time_since_epoch()) - in_seconds(uptime);
  page.counter("cpu_seconds_total", "CPU time of the worker.").add(in_seconds(cpu));
  if (const auto stat = read_proc_stat(read_start("/proc/self/stat", 1024).value_or(""))) {
    page.gauge("resident_memory_bytes", "Resident memory of the worker.")
        .add(stat->resident_pages * static_cast<uint64_t>(::getpagesize()));
    page.gauge("virtual_memory_bytes", "Virtual memory of the worker.").add(stat->virtual_bytes);
    page.gauge("start_time_seconds", "When the worker started, in Unix time.")
        .add(booted + seconds(stat->started));
  }
  if (const auto open = numbers_in("/proc/self/fd", SIZE_MAX); !open.empty())
    page.gauge("open_fds", "Open descriptors.").add(open.size() - 1);  // less the listing's own
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0)
    page.gauge("max_fds", "The limit on descriptors.").add(limit.rlim_cur);
  return std::move(page.text);
}

}  // namespace

std::string write_metrics(const Report& report, const ProbeCounts& probes, Time now) {
  Page page("stillalive_");
  add_verdict(page, report, now);
  if (!report.is_stale(now)) add_measurements(page, report.assessment, now);
  add_evidence(page, report.assessment, report.counters);
  add_sidecar(page, report.counters, probes);
  return page.text + write_process_metrics();
}

}  // namespace stillalive

#include <atomic>
#include <cstdio>
#include <thread>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/client.hpp"
#include "cli/status_view.hpp"
#include "commands/commands.hpp"
#include "pods/kubectl.hpp"
#include "pods/view.hpp"

namespace stillalive::pods {
namespace {

constexpr size_t most_at_once = 32;
constexpr size_t largest_list = 512 << 20, largest_status = 1 << 20;
constexpr Duration time_to_log_in = 2min;

using Words = std::vector<std::string>;

// kubectl takes `-n=shop` too, and CLI11 leaves the = in the value.
std::string value_of(const Arguments& arguments, const std::string& name, const char* fallback = "") {
  const auto value = arguments.value(name).value_or(fallback);
  return value.substr(value.starts_with('=') ? 1 : 0);
}

// Arguments for kubectl: `words`, and then those of `options` that the user gave.
Words passing_on(const Arguments& arguments, Words words,
                 const Words& options = {"--context", "--kubeconfig"}) {
  for (const auto& name : options) {
    if (arguments.has(name)) words.push_back(name + '=' + value_of(arguments, name, "true"));
  }
  return words;
}

std::string through_proxy(const Arguments& arguments, const Row& row, Duration timeout) {
  const auto path =
      fmt::format("/api/v1/namespaces/{}/pods/{}:{}/proxy/status", row.space, row.pod, row.port);
  return Kubectl(passing_on(arguments, {"get", "--raw", path}), timeout).read(largest_status);
}

std::string through_forwarded_port(const Arguments& arguments, const Row& row, Duration timeout) {
  const Time deadline = Clock::now() + timeout;
  Kubectl kubectl(passing_on(arguments, {"port-forward", "--namespace=" + row.space, "--address=127.0.0.1",
                                         "pod/" + row.pod, fmt::format(":{}", row.port)}),
                  timeout);
  const auto line = kubectl.read(largest_status, " ->");  // "Forwarding from 127.0.0.1:41234 -> 17070"
  const auto head = line.substr(0, line.find(" ->"));
  const auto port = parse_number<uint16_t>(head.substr(head.rfind(':') + 1));
  if (!port) throw Unreachable("kubectl forwarded no port");
  try {
    const Arguments local{
        .options = {{"--listen", {fmt::format("127.0.0.1:{}", *port)}}, {"--config", {""}}}};
    return ask_sidecar(local, "/status", deadline - Clock::now()).body;
  } catch (const Unreachable&) {
    throw Unreachable("no answer on the forwarded port. " + kubectl.complaint());
  }
}

// Shortens a refusal by the API server, such as:
// User "ann" cannot get resource "pods/proxy" in API group "" in the namespace "shop"
std::string explained(const std::string& complaint, const std::string& advice) {
  const size_t start = complaint.find("\" cannot "), end = complaint.find(" in API group", start);
  if (end == complaint.npos) return std::string(trim(complaint));
  return fmt::format("you lack the permission to {}{}", complaint.substr(start + 9, end - start - 9), advice);
}

// `silent` counts the timeouts in the row's namespace since its last answer. After too many, its other pods
// are skipped: if the namespace is blocked, every batch of pods would take the whole timeout.
void ask(const Arguments& arguments, Duration timeout, Row& row, std::atomic<size_t>& silent) {
  const bool forward = arguments.has("--port-forward");
  const std::string advice = forward ? "" : "; try --port-forward";
  if (silent >= most_at_once) {
    row.trouble = fmt::format("not asked, after {} pods in a row gave no answer{}", most_at_once, advice);
    return;
  }
  const Time deadline = Clock::now() + timeout;
  try {
    const auto body = (forward ? through_forwarded_port : through_proxy)(arguments, row, timeout);
    row.status = parse_status(body);
    for (const char* bulky : {"history", "timeline"}) row.status.erase(bulky);
    silent = 0;
  } catch (const NotAStatus& error) {
    row.trouble = fmt::format("the answer is not a sidecar's status: {}", error.what());
  } catch (const std::runtime_error& error) {
    const bool late = Clock::now() >= deadline;
    // A terminating pod's address may be gone already, so its timeout does not predict those of others.
    if (late && !row.terminating) ++silent;
    const std::string hint = row.terminating ? "; the pod is terminating" : advice;
    row.trouble = late ? fmt::format("no answer within {}{}", write_duration(timeout), hint)
                       : explained(error.what(), advice);
  }
}

// Returns false if there were sidecars to ask, and none answered.
bool ask_all(const Arguments& arguments, Duration timeout, std::vector<Row>& rows) {
  std::map<std::string, std::atomic<size_t>> silent;
  std::vector<Row*> running;
  for (Row& row : rows) {
    silent[row.space] = 0;
    if (row.trouble.empty()) running.push_back(&row);
  }
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(most_at_once, running.size())) {
    threads.emplace_back([&] {
      for (size_t i = next++; i < running.size(); i = next++)
        ask(arguments, timeout, *running[i], silent.at(running[i]->space));
    });
  }
  threads.clear();
  return running.empty() || std::ranges::any_of(running, [](const Row* row) { return row->trouble.empty(); });
}

// Lists all namespaces only for --all-namespaces, since a user may be allowed to read just one, or none.
NamespaceLookup namespace_lookup(const Arguments& arguments, Duration timeout) {
  const auto get = [&arguments, timeout](const std::string& what) {
    try {
      Kubectl kubectl(passing_on(arguments, {"get", what, "--output=json"}), timeout);
      return read_namespaces(kubectl.read(largest_list));
    } catch (const Unreachable&) {
      return Namespaces();
    }
  };
  return [get, &arguments, known = std::optional<Namespaces>()](const std::string& name) mutable {
    if (!known) known = get(arguments.has("--all-namespaces") ? "namespaces" : "namespace/" + name);
    return (*known)[name];
  };
}

int show_pods(const Arguments& arguments) {
  const std::string format = value_of(arguments, "--output");
  const bool json = format == "json";
  if (arguments.has("--output") && !json && format != "wide")
    throw InputError("--output: write json or wide");
  const Duration timeout = parse_timeout(value_of(arguments, "--timeout", "10s"));
  if (timeout <= 0s) throw InputError("--timeout: it must be above 0");
  const Words list =
      passing_on(arguments, {"get", "pods", "--output=json"},
                 {"--namespace", "--all-namespaces", "--selector", "--context", "--kubeconfig"});
  std::vector<Row> rows;
  try {
    rows = find_sidecars(Kubectl(list, timeout + time_to_log_in, /*on_terminal=*/true).read(largest_list),
                         arguments.has("--all") ? namespace_lookup(arguments, timeout) : nullptr);
  } catch (const Unreachable& error) {
    throw Unreachable(fmt::format("the pods cannot be listed: {}", error.what()));
  }
  if (rows.empty() && !json) {
    std::fputs(
        arguments.has("--all") ? "There is no pod here.\n" : "No pod here has the sidecar. --all says why.\n",
        stderr);
    return 0;
  }
  const bool answered = ask_all(arguments, timeout, rows);
  fmt::print("{}",
             json ? as_json(rows) : as_table(rows, {arguments.has("--all-namespaces"), format == "wide"}));
  return answered ? 0 : 1;
}

}  // namespace
}  // namespace stillalive::pods

namespace stillalive {

Command pods_command() {
  return {
      .name = "pods",
      .summary = "Print a line for each pod that has the sidecar. Also: kubectl stillalive.",
      .options =
          {{.name = "--namespace", .value = "NAME", .help = "Default: the context's.", .short_name = "-n"},
           {.name = "--all-namespaces", .help = "Look in every namespace.", .short_name = "-A"},
           {.name = "--selector", .value = "LABELS", .help = "Such as app=web.", .short_name = "-l"},
           {"--all", "", "Also list the pods with no sidecar, each with its reason."},
           {"--context", "NAME", "The kubeconfig's context to use."},
           {"--kubeconfig", "FILE", "The kubeconfig to use."},
           {.name = "--output",
            .value = "FORMAT",
            .help = "json, for scripts; or wide, with the version and what is tuned.",
            .short_name = "-o"},
           {"--port-forward", "", "Reach pods by port forwarding, where the pod proxy is blocked."},
           {"--timeout", "DURATION", "How long each pod has to answer. Default: 10s"}},
      .run = pods::show_pods};
}

}  // namespace stillalive

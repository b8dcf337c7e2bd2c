#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/client.hpp"

namespace stillalive {
namespace {

int probe(const Arguments& arguments) {
  const Duration timeout = parse_timeout(arguments.value("--timeout").value_or("5s"));
  const Reply reply = ask_sidecar(arguments, "/" + arguments.operands.front(), timeout);
  for (std::string_view rest = reply.body; !rest.empty();)
    fmt::print("{}\n", printable(take_until(rest, '\n'), 1000));
  return reply.status == 200 ? 0 : 1;
}

}  // namespace

Command probe_command() {
  auto options = client_options();
  options.push_back({"--timeout", "DURATION", "How long to wait for the answer. Default: 5s"});
  return {.name = "probe",
          .summary = "Make one probe, for exec probes and Docker's HEALTHCHECK.",
          .options = options,
          .operand = "livez|readyz|healthz",
          .run = probe};
}

}  // namespace stillalive

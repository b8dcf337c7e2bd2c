#include "manifest/lint.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "cli/command.hpp"
#include "manifest/writer.hpp"

namespace stillalive {
namespace {

std::string as_json(const std::string& file, const manifest::Finding& finding) {
  using manifest::Value;
  Value object;
  object.set("file", Value::string(file));
  object.set("line", Value::number(finding.line));
  object.set("rule", Value::string(name_of(finding.rule)));
  object.set("severity", Value::string(severity_of(finding.rule)));
  object.set("message", Value::string(finding.message));
  return write_flow(object, {.json = true});
}

int lint(const Arguments& arguments) {
  const std::string format = arguments.value("--format").value_or("text");
  if (format != "text" && format != "json")
    throw InputError("--format: not one of its choices; write text or json");
  std::string report;
  for (const auto& path : arguments.operands) {
    const auto source = yaml::decode(path, read_input(path, manifest::largest_manifest));
    for (const auto& finding : manifest::lint(source)) {
      if (format == "json") {
        report += (report.empty() ? "\n  " : ",\n  ") + as_json(path, finding);
      } else {
        report += fmt::format("{}:{}: {}: {} [{}]\n", source.name, finding.line, severity_of(finding.rule),
                              finding.message, name_of(finding.rule));
      }
    }
  }
  fmt::print("{}", format == "json" ? fmt::format("[{}{}]\n", report, report.empty() ? "" : "\n") : report);
  return report.empty() ? 0 : 1;
}

}  // namespace

Command lint_command() {
  return {.name = "lint",
          .summary = "Report dangerous probes in manifests. - is standard input.",
          .options = {{"--format", "text|json",
                       "JSON is a list of {file, line, rule, severity, message}. Default: text."}},
          .operand = "FILE",
          .many_operands = true,
          .run = lint};
}

}  // namespace stillalive

#include "lint/lint.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "commands/commands.hpp"
#include "edit/writer.hpp"

namespace stillalive {
namespace {

std::string as_json(const std::string& file, const manifest::Finding& finding) {
  using manifest::Value;
  Value object;
  object.set("file", Value::string(file));
  object.set("line", Value::number(finding.line));
  object.set("rule", Value::string(name_of(finding.rule)));
  object.set("severity", Value::string(name_of(finding.severity)));
  object.set("message", Value::string(finding.message));
  return manifest::write_flow(object, {.json = true});
}

int lint(const Arguments& arguments) {
  const std::string format = arguments.value("--format").value_or("text");
  if (format != "text" && format != "json")
    throw InputError("--format: not one of its choices; write text or json");
  // A bad file stops the run before anything is printed.
  std::vector<yaml::File> files;
  manifest::Survey survey;
  for (const auto& path : arguments.operands)
    survey.add(files.emplace_back(yaml::decode(path, read_input(path, manifest::largest_injected))));
  std::vector<std::vector<manifest::Finding>> findings(files.size());
  for (size_t i = 0; i < files.size(); ++i) findings[i] = manifest::lint(files[i], survey);
  bool first = true, failed = false;
  for (size_t i = 0; i < files.size(); ++i) {
    for (const auto& finding : findings[i]) {
      failed |= finding.severity != manifest::Severity::note;
      if (format == "json") {
        fmt::print("{}\n  {}", std::exchange(first, false) ? '[' : ',',
                   as_json(arguments.operands[i], finding));
      } else {
        fmt::print("{}:{}: {}: {} [{}]\n", files[i].name, finding.line, name_of(finding.severity),
                   finding.message, name_of(finding.rule));
      }
    }
  }
  if (format == "json") fmt::print("{}]\n", first ? '[' : '\n');
  return failed ? 1 : 0;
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

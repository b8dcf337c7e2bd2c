#include "commands/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "commands/commands.hpp"

namespace stillalive {
namespace {

[[noreturn]] void fail(const Command& command, std::string_view problem) {
  throw InputError(fmt::format("{}; see `stillalive {} --help`", problem, command.name));
}

std::string unknown(std::string_view what, std::string_view word, const std::vector<std::string>& known) {
  const auto name = word.substr(0, word.find_first_of("=: "));
  const auto meant = closest(name, known);
  return fmt::format("unknown {} \"{}\"{}", what, printable(name, 40),
                     meant ? fmt::format(" (did you mean {}?)", *meant) : "");
}

void print_overview() {
  fmt::print(
      "stillalive: a Kubernetes sidecar that tells a busy app from a hung one.\n\nUsage: stillalive COMMAND "
      "[OPTIONS]\n\n");
  for (const Command& command : all_commands()) fmt::print("  {:<14}{}\n", command.name, command.summary);
  fmt::print(
      "\n`stillalive COMMAND --help` lists a command's options; `stillalive --version` prints the "
      "version.\n");
}

void check_operands(const Command& command, const std::vector<std::string>& operands) {
  std::vector<std::string> names;
  names.reserve(command.options.size());
  for (const Option& option : command.options) names.push_back(option.name);
  for (const auto& word : operands) {
    if (word.size() > 1 && word.starts_with('-')) fail(command, unknown("option", word, names));
  }
  if (command.operand.empty()) {
    if (!operands.empty()) fail(command, "an argument with no option before it");
    return;
  }
  const bool is_choice = command.operand.find('|') != std::string::npos;
  const auto is_offered = [&] {
    return operands.front().find('|') == std::string::npos &&
           ('|' + command.operand + '|').find('|' + operands.front() + '|') != std::string::npos;
  };
  if (operands.empty() || (operands.size() > 1 && !command.many_operands) || (is_choice && !is_offered())) {
    fail(command, fmt::format("write `stillalive {} {}`", command.name, command.operand));
  }
}

// Returns nothing if it printed the help instead.
std::optional<Arguments> parse_options(const Command& command, std::vector<std::string> words) {
  CLI::App app(command.summary, "stillalive " + command.name);
  app.allow_extras();  // CLI11's error for an unknown option would quote its value, maybe a password
  app.get_formatter()->column_width(38);
  if (!command.operand.empty()) {
    app.get_formatter()->label(
        "OPTIONS", fmt::format("OPTIONS] [{}{}", command.operand, command.many_operands ? "..." : ""));
  }
  for (const Option& option : command.options) {
    const auto names = option.short_name.empty() ? option.name : option.short_name + ',' + option.name;
    if (option.value.empty()) {
      app.add_flag(names)->description(option.help)->disable_flag_override();
    } else {
      app.add_option(names)
          ->description(option.help)
          ->option_text(option.value)
          ->expected(option.value_optional ? 0 : 1, 1)
          ->take_all();
    }
  }
  std::vector<std::string> reversed;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    // CLI11 would take the next word for the value of `--name=`.
    const bool is_empty = word->starts_with("--") && word->find('=') == word->size() - 1;
    if (is_empty) reversed.emplace_back();
    reversed.push_back(is_empty ? word->substr(0, word->size() - 1) : *word);
  }
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    fail(command, printable(error.what()));
  }

  Arguments arguments{.operands = app.remaining()};
  std::erase(arguments.operands, "--");
  check_operands(command, arguments.operands);
  for (const Option& option : command.options) {
    const CLI::Option& given = *app.get_option(option.name);
    if (given.count() == 0) continue;
    auto& values = arguments.options[option.name];
    if (option.value.empty()) continue;
    values = given.results();
    if (values.size() > 1 && !option.repeatable)
      fail(command, fmt::format("{} is repeated; write it once", option.name));
    if (option.value_optional && values.front().empty()) values = {"true"};
  }
  return arguments;
}

}  // namespace

int run_command_line(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  // kubectl runs a plugin by this name.
  if (std::string_view(argv[0]).ends_with("kubectl-stillalive")) words.insert(words.begin(), "pods");
  if (words.empty()) throw InputError("no command; see `stillalive --help`");
  const std::string_view first = words.front();
  if (first == "--version") {
    fmt::print("stillalive {}\n", version());
    return 0;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    print_overview();
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (command.name == first) {
      const auto arguments = parse_options(command, {words.begin() + 1, words.end()});
      return arguments ? command.run(*arguments) : 0;
    }
    names.push_back(command.name);
  }
  throw InputError(unknown("command", first, names) + "; see `stillalive --help`");
}

}  // namespace stillalive

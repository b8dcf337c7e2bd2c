#include <algorithm>

#include "base/format.hpp"
#include "commands/commands.hpp"

namespace stillalive {
namespace {

std::string choices_of(const Command& command) {
  std::string choices = command.operand.find('|') == std::string::npos ? "" : command.operand;
  std::ranges::replace(choices, '|', ' ');
  return choices;
}

std::string options_of(const Command& command) {
  std::string options = "--help";
  for (const Option& option : command.options) options += ' ' + option.name;
  return options;
}

// The branches of the `case` statement that the scripts for bash and zsh share.
std::string cases() {
  std::string text, names;
  for (const Command& command : all_commands()) {
    text += fmt::format("    {}) flags='{}' names='{}' ;;\n", command.name, options_of(command),
                        choices_of(command));
    names += (names.empty() ? "" : " ") + command.name;
  }
  return text + fmt::format("    *) flags='--help --version' names='{}' ;;\n", names);
}

void print_bash() {
  fmt::print(R"sh(_stillalive() {{
  local flags names word=${{COMP_WORDS[COMP_CWORD]}} command=
  ((COMP_CWORD > 1)) && command=${{COMP_WORDS[1]}}
  case $command in
{}  esac
  [[ $word == -* ]] && names=$flags
  mapfile -t COMPREPLY < <(compgen -W "$names" -- "$word")
}}
complete -o default -F _stillalive stillalive
)sh",
             cases());
}

void print_zsh() {
  fmt::print(R"sh(#compdef stillalive
local flags names command=
((CURRENT > 2)) && command=$words[2]
case $command in
{}esac
[[ $PREFIX == -* ]] && names=$flags
compadd -- ${{=names}} || _files
)sh",
             cases());
}

void print_fish() {
  for (const Command& command : all_commands()) {
    fmt::print("complete -c stillalive -n __fish_use_subcommand -f -a {} -d \"{}\"\n", command.name,
               command.summary);
    const auto within =
        fmt::format("complete -c stillalive -n '__fish_seen_subcommand_from {}'", command.name);
    if (const auto choices = choices_of(command); !choices.empty())
      fmt::print("{} -f -a '{}'\n", within, choices);
    for (const Option& option : command.options) {
      const auto letter = option.short_name.empty() ? "" : " -s " + option.short_name.substr(1);
      fmt::print("{}{} -l {}{}\n", within, letter, option.name.substr(2), option.value.empty() ? "" : " -r");
    }
  }
}

// kubectl runs this script with the words typed so far. The script asks kubectl for namespaces and contexts.
void print_kubectl() {
  fmt::print(R"sh(#!/bin/sh
for next; do previous=$word word=$next; done
case $previous in
  -n | --namespace | --context | --kubeconfig) exec kubectl __complete get "$previous" "$word" ;;
  -o | --output) printf '%s\n' json wide ;;
  *) printf '%s\n' {} ;;
esac
echo :4
)sh",
             options_of(pods_command()));
}

int completion(const Arguments& arguments) {
  const std::string& shell = arguments.operands.front();
  (shell == "bash"   ? print_bash
   : shell == "zsh"  ? print_zsh
   : shell == "fish" ? print_fish
                     : print_kubectl)();
  return 0;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print completions for a shell, or for kubectl stillalive.",
          .operand = "bash|zsh|fish|kubectl",
          .run = completion};
}

}  // namespace stillalive

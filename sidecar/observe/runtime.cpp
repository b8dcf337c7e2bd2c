#include "observe/runtime.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.hpp"
#include "base/format.hpp"

namespace stillalive {
namespace {

constexpr size_t longest_maps = 1 << 20;

// An app can change its command line, so prefer its executable. That is hidden if the app has another group.
std::string program_of(const std::string& folder) {
  std::string path = link_target(folder + "/exe");
  if (path.empty()) path = read_start(folder + "/cmdline", 4096).value_or("");
  path.erase(std::min(path.find('\0'), path.size()));
  return path.substr(path.rfind('/') + 1);
}

// For a runtime that is started by a launcher with another name.
bool has_library(const std::string& folder, std::string_view name) {
  return read_start(folder + "/maps", longest_maps).value_or("").find(name) != std::string::npos;
}

// A stripped program keeps this section too.
bool has_go_section(int file) {
  const auto read_at = [file](auto& into, uint64_t offset) {
    return ::pread(file, &into, sizeof(into), static_cast<off_t>(offset)) > 0;
  };
  Elf64_Ehdr header{};
  Elf64_Shdr section{};
  std::array<char, 4096> names{};
  return read_at(header, 0) && read_at(section, header.e_shoff + header.e_shstrndx * sizeof(section)) &&
         read_at(names, section.sh_offset) &&
         std::string_view(names.data(), names.size()).find(".go.buildinfo") != std::string_view::npos;
}

bool is_go(const std::string& folder, const ProcStat& stat) {
  const Descriptor file(::open((folder + "/exe").c_str(), O_RDONLY | O_CLOEXEC));
  if (file) return has_go_section(file.get());
  // Go's runtime catches even the signals that other programs have no use for.
  return stat.catches(SIGSTKFLT) && stat.catches(SIGURG) && stat.catches(SIGPROF) && stat.catches(SIGSEGV);
}

}  // namespace

Trigger trigger_for(Runtime runtime) {
  switch (runtime) {
    case Runtime::jvm: return {SIGQUIT, "a JVM without -Xrs"};
    // Many Go servers take SIGQUIT for a request to shut down.
    case Runtime::go: return {SIGABRT, "a Go program"};
    // gunicorn's children take SIGABRT away from faulthandler.
    case Runtime::python: return {SIGFPE, "Python with PYTHONFAULTHANDLER=1"};
    case Runtime::node: return {SIGUSR1, "Node"};
    case Runtime::off: break;
  }
  return {};
}

bool is_of_runtime(const AppProcess& process, Runtime runtime) {
  const auto folder = fmt::format("/proc/{}", process.pid);
  const std::string program = program_of(folder);
  switch (runtime) {
    case Runtime::jvm: return program == "java" || has_library(folder, "/libjvm.so");
    case Runtime::go: return is_go(folder, process.stat);
    case Runtime::python:
      return program.starts_with("python") || program.starts_with("pypy") ||
             has_library(folder, "/libpython3");
    case Runtime::node: return program == "node" || program == "nodejs" || has_library(folder, "/libnode.so");
    case Runtime::off: break;
  }
  return false;
}

}  // namespace stillalive

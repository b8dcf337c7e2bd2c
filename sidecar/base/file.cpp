#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

std::optional<std::string> read_from(int descriptor, size_t limit) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() < limit) {
    const auto count = ::read(descriptor, buffer.data(), std::min(buffer.size(), limit - text.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) text.append(buffer.data(), static_cast<size_t>(count));
  }
  return text;
}

}  // namespace

Descriptor::~Descriptor() {
  const int saved = errno;  // close() must not overwrite an error that the caller has yet to report
  if (number_ >= 0) ::close(number_);
  errno = saved;
}

std::optional<std::string> read_start(const std::string& path, size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_from(file.get(), limit) : std::nullopt;
}

std::vector<int> numbers_in(const std::string& folder, size_t most) {
  std::vector<int> numbers;
  DIR* listing = ::opendir(folder.c_str());
  if (listing == nullptr) return numbers;
  for (const dirent* entry = nullptr; numbers.size() < most && (entry = ::readdir(listing)) != nullptr;) {
    if (const auto number = parse_number<int>(entry->d_name)) numbers.push_back(*number);
  }
  ::closedir(listing);
  return numbers;
}

std::string read_input(const std::string& path, size_t limit) {
  auto text = path == "-" ? read_from(STDIN_FILENO, limit + 1) : read_start(path, limit + 1);
  const int error = errno;
  const std::string name = path == "-" ? "standard input" : printable(path);
  if (!text) throw InputError(fmt::format("{}: cannot read it: {}", name, error_text(error)));
  if (text->size() > limit) {
    const auto line = std::ranges::count(*text, '\n') + 1;
    const auto size = limit >> 20 ? fmt::format("{} MiB", limit >> 20) : fmt::format("{} KiB", limit >> 10);
    throw InputError(fmt::format("{}:{}: too large; keep it within {}", name, line, size));
  }
  return std::move(*text);
}

}  // namespace stillalive

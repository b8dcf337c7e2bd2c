#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace stillalive {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// The first `limit` bytes of a file, or nothing with errno set.
std::optional<std::string> read_start(const std::string& path, size_t limit);

// The names in a folder that are numbers, as in /proc. Empty if it cannot be listed.
std::vector<int> numbers_in(const std::string& folder, size_t most);

// A user's whole file; "-" is standard input. Throws InputError if it is unreadable or over `limit` bytes.
std::string read_input(const std::string& path, size_t limit);

}  // namespace stillalive

#pragma once

#include <string>
#include <string_view>

#include "base/file.hpp"

namespace stillalive {

// The files of `run --record`: the latest lines in FILE, and those before them in FILE.1. Each begins with a
// head line, and so can be replayed on its own.
class Recorder {
 public:
  static constexpr size_t largest_part = size_t{2} << 20;

  // Throws InputError if the file cannot be written. What the file holds stays until begin().
  explicit Recorder(const std::string& path);

  // Appends to what an earlier worker or container wrote if its head line is the same, or else starts a new
  // part.
  void begin(std::string head);
  void add(std::string_view line);

 private:
  bool can_go_on();
  void start_part();
  void write(std::string_view line);

  std::string path_, head_;
  Descriptor file_;
  size_t size_ = 0;
  bool is_stream_ = false;  // a pipe or a device, which keeps nothing and so needs no parts
  bool has_warned_ = false;
};

}  // namespace stillalive

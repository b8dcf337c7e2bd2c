#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/time.hpp"

namespace stillalive::pods {

// One run of kubectl, which is killed when this is destroyed.
class Kubectl {
 public:
  // With `on_terminal`, kubectl inherits standard input and error, so that it can ask the user to log in.
  Kubectl(std::vector<std::string> words, Duration timeout, bool on_terminal = false);
  Kubectl(const Kubectl&) = delete;
  Kubectl& operator=(const Kubectl&) = delete;
  ~Kubectl();

  // Its output, to the end or until it holds `enough`. Throws Unreachable if it fails or time runs out.
  std::string read(size_t limit, std::string_view enough = {});
  // The last line of its standard error so far.
  std::string complaint() const;

 private:
  Time deadline_;
  Descriptor output_, errors_;
  pid_t pid_ = -1;
};

}  // namespace stillalive::pods

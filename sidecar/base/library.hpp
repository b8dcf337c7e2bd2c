#pragma once

#include <dlfcn.h>

#include "base/error.hpp"
#include "base/format.hpp"

namespace stillalive {

#ifdef STILLALIVE_STATIC

// A statically linked program cannot load a library, so they are all linked in.
struct Library {
  explicit Library(const char*) {}
};
#define LIBRARY_FUNCTION(name) decltype(&::name) name = &::name

#else

// A shared library loaded on first use and kept, so that it takes memory only if a setting needs it.
class Library {
 public:
  explicit Library(const char* file) : file_(file), handle_(::dlopen(file, RTLD_NOW)) {
    if (handle_ == nullptr)
      throw InputError(fmt::format("this needs {}; install it ({})", file, ::dlerror()));
  }

 protected:
  void* find(const char* name) const {
    void* symbol = ::dlsym(handle_, name);
    if (symbol == nullptr) throw InputError(fmt::format("{} lacks {}; install a newer one", file_, name));
    return symbol;
  }

 private:
  const char* file_;
  void* handle_;
};

// Declares a member of a Library with the name and type of the C function.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LIBRARY_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))

#endif

}  // namespace stillalive

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <new>

#include "base/error.hpp"
#include "commands/command_line.hpp"

namespace {

// If a standard stream was left closed, a socket could get its descriptor, and the log would be sent to it.
void plug_closed_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/", O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  plug_closed_streams();
  try {
    const int status = stillalive::run_command_line(argc, argv);
    if (std::fflush(stdout) != 0) throw stillalive::InputError("standard output cannot be written");
    return status;
  } catch (const stillalive::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    std::fputs("out of memory; allow stillalive more, or give it a smaller input\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

// Another pod's traffic: makes and closes connections to itself, and prints the microseconds that each took.
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { connections = 20000 };

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(void) {
  struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* const address = (struct sockaddr*)&place;
  socklen_t size = sizeof place;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, address, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, address, &size) != 0) {
    perror("neighbour");
    return 1;
  }
  // A reset leaves nothing in the kernel's socket table to slow the next round.
  const struct linger reset = {.l_onoff = 1};
  const double start = microseconds();
  for (int i = 0; i < connections; ++i) {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client, address, size) != 0) {
      perror("neighbour");
      return 1;
    }
    const int server = accept(listener, NULL, NULL);
    setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(client);
    close(server);
  }
  printf("%f\n", (microseconds() - start) / connections);
}

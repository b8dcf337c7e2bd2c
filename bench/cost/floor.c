// The floor: the least that an epoll server can do to answer a probe. It parses nothing.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static const char keep_answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
static const char close_answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok";

// Returns whether the connection is still open.
static bool answer(int caller) {
  static char request[4096];
  const ssize_t size = recv(caller, request, sizeof request - 1, 0);
  if (size > 0) {
    request[size] = '\0';
    if (!strstr(request, "Connection: close")) {
      send(caller, keep_answer, sizeof keep_answer - 1, MSG_NOSIGNAL);
      return true;
    }
    send(caller, close_answer, sizeof close_answer - 1, MSG_NOSIGNAL | MSG_MORE);  // sent with the FIN
  }
  close(caller);
  return false;
}

static void watch(int poller, int socket) {
  epoll_ctl(poller, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN, .data.fd = socket});
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: floor PORT\n", stderr);
    return 2;
  }
  const int on = 1, off = 0, listener = socket(AF_INET6, SOCK_STREAM, 0), poller = epoll_create1(0);
  const struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)atoi(argv[1]))};
  setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &on, sizeof on);
  if (bind(listener, (const struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 512) != 0) {
    perror("floor");
    return 1;
  }
  watch(poller, listener);
  for (;;) {
    struct epoll_event events[64];
    const int count = epoll_wait(poller, events, 64, -1);
    for (int i = 0; i < count; ++i) {
      if (events[i].data.fd != listener) {
        answer(events[i].data.fd);
        continue;
      }
      const int caller = accept(listener, NULL, NULL);
      if (caller >= 0 && answer(caller)) watch(poller, caller);
    }
  }
}

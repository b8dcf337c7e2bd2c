// The least that sampling lag can cost: the canary's five system calls, twice a second.
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: canary PORT\n", stderr);
    return 2;
  }
  const struct sockaddr_in app = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)atoi(argv[1])),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
  for (char byte;; usleep(500000)) {
    const int canary = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(canary, (const struct sockaddr*)&app, sizeof app) != 0) {
      perror("canary");
      return 1;
    }
    shutdown(canary, SHUT_WR);
    recv(canary, &byte, 1, 0);
    close(canary);
  }
}

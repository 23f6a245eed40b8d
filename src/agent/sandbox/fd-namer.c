// Runs outside a sandbox, and tells proc-shim.c the path of a descriptor that it is handed. It takes no path and no
// process id, so a caller learns only the name of a file that it has open already.
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void answer(int caller) {
  int descriptor;
  char byte, link[32], name[PATH_MAX];
  _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof descriptor)];
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *header = recvmsg(caller, &message, 0) < 0 ? NULL : CMSG_FIRSTHDR(&message);
  if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != sizeof control) return;
  memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  ssize_t length = readlink(link, name, sizeof name);
  close(descriptor);
  if (length > 0) send(caller, name, length, MSG_NOSIGNAL);
}

int main(void) {
  struct sockaddr_un address = {AF_UNIX, "fd-namer"};
  int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN)) {
    perror("fd-namer");
    return 1;
  }
  dprintf(STDOUT_FILENO, "listening\n");
  for (int caller; (caller = accept(listener, NULL, NULL)) >= 0; close(caller)) answer(caller);
  return 1;
}

// Loaded into every program in a sandbox that has no procfs. It answers two kinds of readlink in procfs's stead.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static ssize_t name_program(char *name, size_t size) {
  const char *started = (const char *)getauxval(AT_EXECFN);
  char start[2] = {0}, real[PATH_MAX];
  int file = open(started, O_RDONLY | O_CLOEXEC);
  int is_script = read(file, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
  close(file);
  if (!realpath(is_script ? program_invocation_name : started, real)) return -1;
  size_t length = strnlen(real, size);
  memcpy(name, real, length);
  return length;
}

// Claude Code resolves a path by opening it with a bare system call and reading the descriptor's link. Only procfs
// knows that name, so the descriptor is handed to fd-namer.c, outside.
static ssize_t name_descriptor(int descriptor, char *name, size_t size) {
  struct sockaddr_un address = {AF_UNIX, "/proc/assay/fd-namer"};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
  struct iovec byte = {"", 1};
  struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);

  int namer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  int is_sent = TEMP_FAILURE_RETRY(connect(namer, (struct sockaddr *)&address, sizeof address)) == 0 &&
                TEMP_FAILURE_RETRY(sendmsg(namer, &message, MSG_NOSIGNAL)) == 1;
  ssize_t length = is_sent ? TEMP_FAILURE_RETRY(recv(namer, name, size, 0)) : -1;
  close(namer);
  if (length > 0) return length;
  errno = ENOENT;
  return -1;
}

// If Claude Code were told the name of any other kind, it would go on to open files through /proc/self/fd.
static int is_only_for_naming(int descriptor) {
  return (fcntl(descriptor, F_GETFL) & (O_PATH | O_DIRECTORY)) == O_PATH;
}

ssize_t readlink(const char *path, char *name, size_t size) {
  int descriptor, end = 0;
  if (strcmp(path, "/proc/self/exe") == 0) return name_program(name, size);
  if (sscanf(path, "/proc/self/fd/%d%n", &descriptor, &end) == 1 && !path[end] && is_only_for_naming(descriptor))
    return name_descriptor(descriptor, name, size);
  return readlinkat(AT_FDCWD, path, name, size);
}

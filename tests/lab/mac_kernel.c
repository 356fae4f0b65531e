// Preloaded into Driga on Linux, this gives it two habits of the macOS kernel.
//
// - With GUARDED_FOLDER set, opening anything in that folder blocks until ~/dialog holds "allow" or "deny", and fails
//   after "deny". Reading metadata is never held up.
// - With EMPTY_POLL set, a `poll` with no timeout reports nothing, as one that asks for no event does on macOS.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_refused(const char *path) {
  const char *folder = getenv("GUARDED_FOLDER");
  char real[PATH_MAX], dialog[PATH_MAX], answer = 0;
  if (!folder || !realpath(path, real) || strncmp(real, folder, strlen(folder)) != 0) return 0;
  snprintf(dialog, sizeof dialog, "%s/dialog", getenv("HOME"));
  for (;; usleep(20000)) {
    int file = syscall(SYS_openat, AT_FDCWD, dialog, O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    ssize_t length = read(file, &answer, 1);
    close(file);
    if (length == 1) break;
  }
  errno = EPERM;
  return answer == 'd';
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  return is_refused(path) ? -1 : syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

DIR *opendir(const char *path) {
  DIR *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
  return is_refused(path) ? NULL : next(path);
}

// Driga makes this call without the C library, so only a filter in the kernel can catch it.
__attribute__((constructor)) static void empty_poll(void) {
  if (!getenv("EMPTY_POLL")) return;
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ppoll, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) abort();
}

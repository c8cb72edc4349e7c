/* Preloaded, it copies a SQLite store's file into the folder `synced` each time that it is synced.
 * Those copies are what a loss of power would leave. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

static void keep_a_copy(int file) {
  char link[64], path[4096] = "", copy[4200];
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
  if (!name || (strcmp(name, "/tidings.db") && strcmp(name, "/tidings.db-wal"))) return;

  int turn = open("synced", O_RDONLY | O_CLOEXEC);
  flock(turn, LOCK_EX);
  int next = open("synced/next", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  /* From the very descriptor: closing another would free SQLite's locks. */
  for (off_t from = 0; sendfile(next, file, &from, 1 << 30) > 0;) continue;
  close(next);
  snprintf(copy, sizeof copy, "synced%s", name);
  rename("synced/next", copy);
  flock(turn, LOCK_UN);
  close(turn);
}

int fsync(int file) {
  keep_a_copy(file);
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) { return fsync(file); }

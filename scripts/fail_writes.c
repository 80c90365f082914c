/* Preloaded by write_sweep.py. Fails the Nth write below $FAIL_UNDER by Python or git, in any process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Shared with the sweep through $FAIL_CONTROL. With `error` 0 nothing is counted. */
static struct { long count, nth, error; } *control;
static const char *under;

__attribute__((constructor)) static void attach(void) {
    const char *name = program_invocation_short_name, *path = getenv("FAIL_CONTROL");
    if (!path || (strncmp(name, "python", 6) && strncmp(name, "git", 3))) return;
    int fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR);
    under = strdup(getenv("FAIL_UNDER"));
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

/* A full disk refuses only what needs room. It and a read-only one stay so; an I/O error comes once. */
static int fails(int fd, const char *path, int needs_room) {
    char link[64], place[PATH_MAX] = "";
    if (!control || !control->error || (control->error == ENOSPC && !needs_room)) return 0;
    if (!path || path[0] != '/') {
        if (fd == AT_FDCWD) strcpy(link, "/proc/self/cwd"); else sprintf(link, "/proc/self/fd/%d", fd);
        if (readlink(link, place, sizeof place - 1) < 0) return 0;
        path = place;
    }
    if (strncmp(path, under, strlen(under))) return 0;
    long n = __sync_add_and_fetch(&control->count, 1);
    if (n < control->nth || (n > control->nth && control->error == EIO)) return 0;
    errno = control->error;
    return 1;
}

static int grows(int fd, off_t at, size_t size) {
    struct stat status;
    if (!control || !control->error || fstat(fd, &status)) return 0;
    return (fcntl(fd, F_GETFL) & O_APPEND) || (at < 0 ? lseek(fd, 0, SEEK_CUR) : at) + (off_t)size > status.st_size;
}

static int absent(int fd, const char *path) { return faccessat(fd, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0; }

#define WRAP(type, name, parameters, arguments, failing) \
    type name parameters { return (failing) ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name)) arguments; }

WRAP(ssize_t, write, (int f, const void *b, size_t n), (f, b, n), fails(f, NULL, grows(f, -1, n)))
WRAP(ssize_t, pwrite, (int f, const void *b, size_t n, off_t o), (f, b, n, o), fails(f, NULL, grows(f, o, n)))
WRAP(ssize_t, pwrite64, (int f, const void *b, size_t n, off64_t o), (f, b, n, o), fails(f, NULL, grows(f, o, n)))
WRAP(ssize_t, sendfile64, (int f, int g, off64_t *o, size_t n), (f, g, o, n), fails(f, NULL, 1))
WRAP(int, fsync, (int f), (f), fails(f, NULL, 0))
WRAP(int, fdatasync, (int f), (f), fails(f, NULL, 0))
WRAP(int, ftruncate64, (int f, off64_t n), (f, n), fails(f, NULL, 0))
WRAP(int, mkdir, (const char *p, mode_t m), (p, m), absent(AT_FDCWD, p) && fails(AT_FDCWD, p, 1))
WRAP(int, rename, (const char *p, const char *q), (p, q), fails(AT_FDCWD, q, absent(AT_FDCWD, q)))
WRAP(int, link, (const char *p, const char *q), (p, q), fails(AT_FDCWD, q, 1))
WRAP(int, symlink, (const char *p, const char *q), (p, q), fails(AT_FDCWD, q, 1))
WRAP(int, chmod, (const char *p, mode_t m), (p, m), fails(AT_FDCWD, p, 0))
WRAP(int, unlink, (const char *p), (p), !absent(AT_FDCWD, p) && fails(AT_FDCWD, p, 0))
WRAP(int, unlinkat, (int f, const char *p, int x), (f, p, x), fails(f, p, 0))
WRAP(int, rmdir, (const char *p), (p), fails(AT_FDCWD, p, 0))
WRAP(int, utimensat, (int f, const char *p, const struct timespec t[2], int x), (f, p, t, x), fails(f, p, 0))

#define WRAP_OPEN(name) \
    int name(const char *path, int flags, ...) { \
        va_list rest; \
        va_start(rest, flags); \
        int mode = va_arg(rest, int), creates = (flags & O_CREAT) && absent(AT_FDCWD, path); \
        va_end(rest); \
        if ((creates || (flags & O_ACCMODE) != O_RDONLY) && fails(AT_FDCWD, path, creates)) return -1; \
        return syscall(SYS_openat, AT_FDCWD, path, flags, mode); \
    }

WRAP_OPEN(open)
WRAP_OPEN(open64)

// Makes syscalls that are known in advance.
//
//   syscalls list          a fixed list, between two calls of getppid
//   syscalls seek N        N calls of lseek that return their offset, changing CPU now and then
//   syscalls flood N       N times a mix of eight calls, and prints the seconds that they took
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static void files(void) {
    char name[] = "made \"1\"\n\033[2J";
    syscall(SYS_openat, AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC, 0640);
    // Whoever reads the name later finds another.
    memset(name, 'x', sizeof name - 1);
    syscall(SYS_write, 3, "/dev/null\0 and more", 19);
    syscall(SYS_dup3, 3, 7, O_CLOEXEC);
    syscall(SYS_close, 3);
    syscall(SYS_openat, AT_FDCWD, "/dev", O_RDONLY | O_DIRECTORY, 0777);
    syscall(SYS_openat, 3, "zero", O_RDONLY, 0);
    syscall(SYS_read, 4, name, 2);
    syscall(SYS_fsync, 7);
    syscall(SYS_close_range, 3, 7, 0);
    syscall(SYS_close, 7);
    syscall(SYS_unlinkat, AT_FDCWD, "missing", AT_REMOVEDIR);
    syscall(SYS_chdir, 16);
}

// A path in a page that is not mapped until the kernel reads it.
static const char *untouched(void) {
    int fd = memfd_create("page", 0);
    if (write(fd, "/dev/full", 10) != 10) exit(1);
    const char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return page;
}

static void sockets(void) {
    const struct sockaddr_un local = {AF_UNIX, "no/socket"};
    const struct sockaddr_in any = {AF_INET, htons(4242), {INADDR_ANY}, {0}};
    struct sockaddr_in bound;
    socklen_t length = sizeof bound;
    syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    syscall(SYS_connect, 3, &local, sizeof local);
    syscall(SYS_socket, AF_INET, SOCK_DGRAM, IPPROTO_UDP);
    syscall(SYS_bind, 4, &any, sizeof any);
    syscall(SYS_getsockname, 4, &bound, &length);
}

static void list(void) {
    const char *page = untouched();
    const struct timespec nap = {0, 300000000};
    const char *const words[] = {"one", "", "two words", NULL};
    int ends[2];
    syscall(SYS_getppid);
    files();
    syscall(SYS_faccessat, AT_FDCWD, page, R_OK | W_OK);
    sockets();
    syscall(SYS_pipe2, ends, O_NONBLOCK);
    syscall(SYS_read, ends[0], ends, 1);
    syscall(SYS_kill, 0x3fffffff, SIGUSR1);
    syscall(SYS_nanosleep, &nap, NULL);
    syscall(SYS_execve, "/nowhere", words, NULL);
    syscall(999, 0x11, 0, 0, 0, 0, 0);
    syscall(SYS_getppid);
}

static void seek(long count) {
    int fd = memfd_create("seek", 0);
    for (long offset = 1; offset <= count; offset++) {
        lseek(fd, offset, SEEK_SET);
        if (offset % 97 == 0) {
            unsigned long cpus = 1UL << (offset & 1);
            syscall(SYS_sched_setaffinity, 0, sizeof cpus, &cpus);
        }
    }
}

static void flood(long count) {
    struct timespec start, end;
    struct stat status;
    char bytes[64];
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long round = 0; round < count; round++) {
        int fd = open("/dev/zero", O_RDWR);
        syscall(SYS_fstat, fd, &status);
        for (int twice = 0; twice < 2; twice++) {
            if (read(fd, bytes, sizeof bytes) + write(fd, bytes, sizeof bytes) != 2 * sizeof bytes) exit(1);
        }
        lseek(fd, 0, SEEK_SET);
        close(fd);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}

int main(int argc, char **argv) {
    syscall(SYS_close_range, 3, ~0U, 0);
    if (argc == 2 && !strcmp(argv[1], "list")) list();
    else if (argc == 3 && !strcmp(argv[1], "seek")) seek(atol(argv[2]));
    else if (argc == 3 && !strcmp(argv[1], "flood")) flood(atol(argv[2]));
    else return 2;
    return 0;
}

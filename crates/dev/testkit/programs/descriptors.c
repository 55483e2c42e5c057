// Changes its descriptors in ways that `close` and `open` do not show, and then calls lseek on descriptor 3.
// The offset says which device that is: 1 for /dev/zero, 2 for /dev/null and 3 for /dev/full.
//
//   descriptors WAY        clone, clone3, spawn, thread, unshare, range, ring, poll or exec
//   descriptors sharers    two processes share a table, and the second changes it once the file `go` is there
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

static void seek(void) {
    struct stat status;
    if (fstat(3, &status)) exit(1);
    lseek(3, minor(status.st_rdev) == 5 ? 1 : minor(status.st_rdev) == 3 ? 2 : 3, SEEK_SET);
}

static void reopen(const char *path) {
    close(3);
    if (open(path, O_RDONLY) != 3) exit(1);
}

// The child makes descriptor 3 /dev/null.
static void in_child(long pid) {
    if (pid < 0) exit(1);
    if (pid == 0) {
        reopen("/dev/null");
        seek();
        _exit(0);
    }
    wait(NULL);
}

static void *in_thread(void *way) {
    if (!strcmp(way, "unshare") && unshare(CLONE_FILES)) exit(1);
    if (!strcmp(way, "range") && syscall(SYS_close_range, 3, 3, 2)) exit(1);
    reopen("/dev/null");
    seek();
    return NULL;
}

// Closes descriptor 3 and opens /dev/full there, through a ring.
static void through_ring(unsigned flags) {
    struct io_uring_params params = {.flags = flags, .sq_thread_idle = 60000};
    int ring = syscall(SYS_io_uring_setup, 2, &params);
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    if (queues == MAP_FAILED || entries == MAP_FAILED) exit(1);
    entries[0] = (struct io_uring_sqe){.opcode = IORING_OP_CLOSE, .fd = 3, .flags = IOSQE_IO_LINK};
    entries[1] = (struct io_uring_sqe){.opcode = IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (unsigned long)"/dev/full"};
    ((unsigned *)(queues + params.sq_off.array))[1] = 1;
    __atomic_store_n((unsigned *)(queues + params.sq_off.tail), 2, __ATOMIC_RELEASE);
    // A thread that polls needs no submission, but can need waking.
    unsigned submit = flags ? 0 : 2, wake = flags ? IORING_ENTER_SQ_WAKEUP : 0;
    if (syscall(SYS_io_uring_enter, ring, submit, 2, IORING_ENTER_GETEVENTS | wake, NULL, 0) < 0) exit(1);
}

// Descriptor 3 is free, and comes to be /dev/full through a socket, whose ends are 8 and 9.
static void receive(void) {
    char byte, room[CMSG_SPACE(sizeof(int))];
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    if (recvmsg(9, &message, 0) != 1) exit(1);
}

static void send_and_exec(char *program) {
    int ends[2], full = open("/dev/full", O_RDONLY);
    char byte = 0, room[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &full, sizeof full);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || dup2(ends[0], 8) < 0 || dup2(ends[1], 9) < 0) exit(1);
    if (sendmsg(8, &message, 0) != 1 || ioctl(3, FIOCLEX)) exit(1);
    execl(program, program, "receive", NULL);
    exit(1);
}

static void sharers(void) {
    if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0) == 0) {
        while (access("go", F_OK)) usleep(10000);
        reopen("/dev/null");
        _exit(0);
    }
    mkdir("ready", 0700);
    while (waitpid(-1, NULL, WNOHANG) == 0) {
        syscall(SYS_fsync, 3);
        usleep(10000);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    char *way = argv[1];
    if (!strcmp(way, "receive")) {
        receive();
        seek();
        return 0;
    }
    reopen("/dev/zero");
    seek();
    struct clone_args args = {.flags = strcmp(way, "spawn") ? CLONE_FILES : 0, .exit_signal = SIGCHLD};
    pthread_t thread;
    if (!strcmp(way, "clone")) in_child(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
    else if (!strcmp(way, "clone3") || !strcmp(way, "spawn")) in_child(syscall(SYS_clone3, &args, sizeof args));
    else if (!strcmp(way, "ring")) through_ring(0);
    else if (!strcmp(way, "poll")) through_ring(IORING_SETUP_SQPOLL);
    else if (!strcmp(way, "exec")) send_and_exec(argv[0]);
    else if (!strcmp(way, "sharers")) sharers();
    else if (pthread_create(&thread, NULL, in_thread, way) || pthread_join(thread, NULL)) return 1;
    seek();
    return 0;
}

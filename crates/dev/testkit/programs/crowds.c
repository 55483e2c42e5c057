/* Very many tasks, each of which writes to `watched` once. Usage: crowds threads|forks COUNT
 * With `threads` it says that they are all there, and they go on when standard input closes. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long watched;

static void *worker(void *unused) {
    char byte;
    if (read(0, &byte, 1) == 0) {
        watched = 1;
    }
    return unused;
}

static void threads(int count) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, worker, NULL) != 0) {
            exit(1);
        }
    }
    if (write(1, "ready\n", 6) != 6) {
        exit(1);
    }
    pthread_exit(NULL);
}

/* Up to 32 children at a time. */
static int forks(int count) {
    for (int i = 0; i < count; i++) {
        const pid_t child = fork();
        if (child == 0) {
            watched = 1;
            _exit(0);
        }
        if (child < 0 || (i >= 32 && wait(NULL) < 0)) {
            return 1;
        }
    }
    while (wait(NULL) > 0) {
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "threads") == 0) {
        threads(atoi(argv[2]));
    }
    return argc == 3 ? forks(atoi(argv[2])) : 2;
}

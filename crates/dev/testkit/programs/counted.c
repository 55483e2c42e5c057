/* A program whose counts are known. Usage: counted MODE N [THREADS] */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* It has a value, so that the kernel does not clear it while loading. */
volatile long watched = 1;
static long times;

static void *write_watched(void *unused) {
    for (long i = 0; i < times; i++) {
        watched = i;
    }
    return unused;
}

static void *write_when_released(void *name) {
    char byte;
    prctl(PR_SET_NAME, name);
    return read(0, &byte, 1) == 0 ? write_watched(NULL) : NULL;
}

/* With a name, the threads say `ready` and wait for standard input to close. */
static int in_threads(long count, char *name) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    if (name) {
        prctl(PR_SET_NAME, name);
    }
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, name ? write_when_released : write_watched, name) != 0) {
            return 1;
        }
    }
    char byte;
    if (name && (write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0)) {
        return 1;
    }
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    const long threads = argc > 3 ? atol(argv[3]) : 0;
    times = argc > 2 ? atol(argv[2]) : 0;
    if (strcmp(mode, "write") == 0) {
        return threads ? in_threads(threads, NULL) : write_watched(NULL) != NULL;
    } else if (strcmp(mode, "wait") == 0) {
        return in_threads(threads, "=a,\"b\\\n\xff");
    } else if (strcmp(mode, "call") == 0) {
        for (long i = 0; i < times; i++) {
            getpgid((pid_t)(i % 2));
        }
    } else if (strcmp(mode, "fault") == 0) {
        for (long i = 0; i < times; i++) {
            *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        }
    } else {
        fprintf(stderr, "unknown mode %s\n", mode);
        return 2;
    }
    return 0;
}

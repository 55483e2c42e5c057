/* A program with a known call tree. Usage: calls MODE MILLISECONDS, where the time is CPU time. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static long milliseconds;

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void leaf(int rounds) {
    for (int i = 0; i < rounds; i++) {
        sink += i;
    }
}

/* `heavy` gives `leaf` three times the work that `light` does. */
void heavy(void) { leaf(300000); }
void light(void) { leaf(100000); }

void tree(void) {
    heavy();
    light();
}

/* Time in PLT stubs, libc, the vDSO and the kernel. */
void outside(void) {
    struct timespec now;
    for (int i = 0; i < 2000; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        sink += getppid();
    }
}

static void repeat(void (*work)(void)) {
    const long end = cpu_milliseconds() + milliseconds;
    while (cpu_milliseconds() < end) {
        work();
    }
}

/* Says on standard output that it is running, and waits for standard input to close. */
static void await_release(void) {
    char byte;
    if (write(1, "ready\n", 6) != 6 || read(0, &byte, 1) < 0) {
        exit(1);
    }
}

static void *worker(void *name) {
    char byte;
    prctl(PR_SET_NAME, name);
    if (read(0, &byte, 1) == 0) {
        repeat(tree);
    }
    return NULL;
}

static void start_worker(char *name) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, name) != 0) {
        exit(1);
    }
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "tree";
    milliseconds = argc > 2 ? atol(argv[2]) : 200;
    if (strcmp(mode, "tree") == 0) {
        repeat(tree);
    } else if (strcmp(mode, "outside") == 0) {
        repeat(outside);
    } else if (strcmp(mode, "named") == 0) {
        prctl(PR_SET_NAME, "a,\"b\n\033[2J");
        repeat(tree);
    } else if (strcmp(mode, "threads") == 0) {
        /* One thread is there before the release, and one comes after it. */
        start_worker("early");
        await_release();
        start_worker("late");
        pthread_exit(NULL);
    } else if (strcmp(mode, "crowd") == 0) {
        /* Threads keep coming while a recorder attaches. All work once standard input closes. */
        for (int i = 0; i < 400; i++) {
            if (i == 200 && write(1, "ready\n", 6) != 6) {
                return 1;
            }
            start_worker("crowd");
            usleep(i < 200 ? 0 : 300);
        }
        pthread_exit(NULL);
    } else {
        fprintf(stderr, "unknown mode %s\n", mode);
        return 2;
    }
    return 0;
}

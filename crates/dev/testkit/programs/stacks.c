/* Known call stacks for an optimizing compiler. `stacks WAY MILLISECONDS` reaches its loop in that way. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WHOLE __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned long sink;
static long budget;

static WHOLE int running(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 < budget;
}

INLINED void stir(unsigned long round) {
    sink = sink * 31 + round; /* stirred here */
}

static WHOLE void spin(unsigned long rounds) {
    for (unsigned long round = 0; round < rounds; round++)
        stir(round); /* spun here */
}

static WHOLE void loop(void) {
    while (running())
        spin(300000);
}

/* Its last instruction is a call, so the address that the call returns to belongs to `afterwards`. */
INLINED void hand_on(unsigned long rounds) {
    spin(rounds); /* handed on here */
}

INLINED void afterwards(void) {
    sink = 7;
}

static WHOLE void heavy(void) {
    hand_on(900000);
    afterwards();
}

/* The size of its frame is known only when it runs. */
static WHOLE void light(size_t room) {
    volatile char scratch[room];
    scratch[0] = 1;
    spin(300000);
    sink += scratch[0];
}

static WHOLE void tree(void) {
    while (running()) {
        heavy();
        light(100);
    }
}

static WHOLE void *worker(void *unused) {
    loop();
    sink++;
    return unused;
}

static WHOLE void handler(int number) {
    loop();
    sink += number;
}

static WHOLE void interrupted(int flags) {
    static char other_stack[1 << 16];
    stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &action, NULL);
    sink += raise(SIGUSR1);
}

/* Each level takes a little over 256 bytes. */
static WHOLE void descend(int levels) {
    volatile char room[256];
    room[0] = 1;
    if (levels > 1)
        descend(levels - 1);
    else
        loop();
    sink += room[0];
}

static WHOLE void clocks(void) {
    struct timespec now;
    while (running())
        for (int round = 0; round < 10000; round++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

#define NOPS_IF(bits, count) \
    if ((bits) & (count))    \
    __asm__ volatile(".rept " #count "\nnop\n.endr")

/* Most of its time is in the PLT, or with LD_BIND_NOT in the dynamic linker. */
static WHOLE void stubs(void) {
    for (unsigned long long state = 1; running();) {
        /* Where each instruction takes one cycle, samples would keep step with the loop, and could all miss the stub. */
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        NOPS_IF(state >> 60, 1);
        NOPS_IF(state >> 60, 2);
        NOPS_IF(state >> 60, 4);
        NOPS_IF(state >> 60, 8);
        for (int round = 0; round < 10000; round++)
            sink += abs(round);
    }
}

static WHOLE int compare(const void *left, const void *right) {
    loop();
    return *(const int *)left - *(const int *)right;
}

static WHOLE __attribute__((noreturn)) void leave(void) {
    loop();
    exit(0);
}

static WHOLE void doomed(void) {
    leave();
}

int main(int count, char **words) {
    if (count < 3)
        return fputs("usage: stacks WAY MILLISECONDS [LEVELS]\n", stderr), 2;
    const char *way = words[1];
    budget = atol(words[2]);
    pthread_t thread;
    int pair[] = {2, 1};
    if (!strcmp(way, "tree"))
        tree();
    else if (!strcmp(way, "thread"))
        pthread_create(&thread, NULL, worker, NULL), pthread_join(thread, NULL);
    else if (!strcmp(way, "signal"))
        interrupted(0);
    else if (!strcmp(way, "altstack"))
        interrupted(SA_ONSTACK);
    else if (!strcmp(way, "deep") && count > 3)
        descend(atoi(words[3]));
    else if (!strcmp(way, "vdso"))
        clocks();
    else if (!strcmp(way, "plt"))
        stubs();
    else if (!strcmp(way, "callback"))
        qsort(pair, 2, sizeof *pair, compare);
    else if (!strcmp(way, "noreturn"))
        doomed();
    else
        return 2;
    return 0;
}

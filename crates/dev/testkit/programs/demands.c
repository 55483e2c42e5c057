// Makes known demands of the kernel: `demands naps|turns|objects|pages|locks COUNT`.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static int count;
static int there[2], back[2];

static void pin(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

// Sleeps for 20 ms at a time.
static void *nap(void *unused) {
    prctl(PR_SET_NAME, "napper");
    for (int i = 0; i < count; i++) nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return unused;
}

static void *answer(void *unused) {
    char byte;
    prctl(PR_SET_NAME, "answerer");
    for (int i = 0; i < count; i++)
        if (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1) exit(1);
    return unused;
}

static void ask(void) {
    char byte = 0;
    for (int i = 0; i < count; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) exit(1);
}

// Each eventfd is one kmalloc. Those made on CPU 0 are freed on CPU 1.
static void objects(void) {
    pin(0);
    int first = eventfd(0, 0);
    for (int i = 1; i < count; i++) eventfd(0, 0);
    pin(1);
    for (int i = 0; i < count; i++) close(first + i);
}

static void pages(void) {
    size_t size = (size_t)getpagesize();
    char *memory = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * size, MADV_NOHUGEPAGE);
    for (int i = 0; i < count; i++) memory[i * size] = 1;
    munmap(memory, count * size);
}

// Threads that map memory wait for each other at the lock of the address space.
static void *map(void *unused) {
    for (int i = 0; i < count; i++) {
        size_t size = 64 * (size_t)getpagesize();
        munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size);
    }
    return unused;
}

static void beside(void *(*work)(void *), int threads, void (*own)(void)) {
    pthread_t started[4];
    for (int i = 0; i < threads; i++) pthread_create(&started[i], NULL, work, NULL);
    if (own) own();
    for (int i = 0; i < threads; i++) pthread_join(started[i], NULL);
}

int main(int argc, char **argv) {
    if (argc != 3 || pipe(there) || pipe(back)) return 2;
    count = atoi(argv[2]);
    if (!strcmp(argv[1], "naps")) beside(nap, 1, NULL);
    else if (!strcmp(argv[1], "turns")) beside(answer, 1, ask);
    else if (!strcmp(argv[1], "objects")) objects();
    else if (!strcmp(argv[1], "pages")) pages();
    else if (!strcmp(argv[1], "locks")) beside(map, 4, NULL);
    else return 2;
    return 0;
}

// A service that stalls. `holder` takes a lock and keeps it for 80 ms of its own CPU time in `compact`, while `victim`
// waits for it in `serve`. `idle` is blocked in `await_orders` throughout. Each thread prints its name, the nanoseconds
// from before its birth until its end, those since its first instruction, and those for which it has run.
//
// With the argument `chatter`, two more threads pass a byte back and forth as fast as they can.
// With `linger`, the program only starts `idle`, and waits for its input to end.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))
enum { STALLS = 3, STALL_NS = 80000000, PAUSE_US = 50000 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, is_served;
static int orders[2], pings[2], pongs[2];
static atomic_int is_done;
static volatile uint64_t work;

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

NAMED static void compact(void) {
    for (uint64_t start = now(CLOCK_THREAD_CPUTIME_ID); now(CLOCK_THREAD_CPUTIME_ID) - start < STALL_NS;)
        for (int step = 0; step < 100000; step++) work++;
}

NAMED static void holder(void) {
    for (int stall = 0; stall < STALLS; stall++) {
        usleep(PAUSE_US);
        pthread_mutex_lock(&table_lock);
        sem_post(&is_held);
        compact();
        pthread_mutex_unlock(&table_lock);
        sem_wait(&is_served);
    }
}

NAMED static void serve(void) {
    pthread_mutex_lock(&table_lock);
    work++;
    pthread_mutex_unlock(&table_lock);
    work++;
}

NAMED static void victim(void) {
    for (int stall = 0; stall < STALLS; stall++) {
        sem_wait(&is_held);
        serve();
        sem_post(&is_served);
    }
}

NAMED static void await_orders(void) {
    char order[100];
    work += read(orders[0], order, sizeof order) > 0;
}

NAMED static void idle(void) {
    await_orders();
    work++;
}

NAMED static int receive(int from) {
    char byte;
    return read(from, &byte, 1) == 1;
}

NAMED static void ping(void) {
    while (!is_done && write(pings[1], "?", 1) == 1 && receive(pongs[0])) work++;
    close(pings[1]);
}

NAMED static void pong(void) {
    while (receive(pings[0]) && write(pongs[1], "!", 1) == 1) work++;
}

struct thread {
    const char *name;
    void (*body)(void);
    uint64_t born;
    pthread_t id;
};

static void *run(void *argument) {
    struct thread *thread = argument;
    uint64_t started = now(CLOCK_MONOTONIC);
    pthread_setname_np(pthread_self(), thread->name);
    thread->body();
    uint64_t end = now(CLOCK_MONOTONIC), ran = now(CLOCK_THREAD_CPUTIME_ID);
    printf("%s %ju %ju %ju\n", thread->name, (uintmax_t)(end - thread->born), (uintmax_t)(end - started), (uintmax_t)ran);
    return NULL;
}

int main(int count, char **words) {
    struct thread threads[] = {
        {.name = "idle", .body = idle}, {.name = "holder", .body = holder}, {.name = "victim", .body = victim},
        {.name = "ping", .body = ping}, {.name = "pong", .body = pong},
    };
    const char *mode = count > 1 ? words[1] : "";
    int started = strcmp(mode, "chatter") == 0 ? 5 : strcmp(mode, "linger") == 0 ? 1 : 3;
    if (pipe(orders) || pipe(pings) || pipe(pongs) || sem_init(&is_held, 0, 0) || sem_init(&is_served, 0, 0)) return 1;
    for (int index = 0; index < started; index++) {
        threads[index].born = now(CLOCK_MONOTONIC);
        if (pthread_create(&threads[index].id, NULL, run, &threads[index])) return 1;
    }
    if (started == 1) {
        while (receive(STDIN_FILENO)) work++;
    } else {
        pthread_join(threads[1].id, NULL);
    }
    is_done = 1;
    close(orders[1]);
    for (int index = 0; index < started; index++)
        if (index != 1) pthread_join(threads[index].id, NULL);
    return 0;
}

// Each `hold_*` function takes a lock, starts a thread in a `want_*` function, and keeps the lock for 50 ms after that
// has gone to sleep. So each call makes one wait of at least 50 ms, however loaded the machine is.
//
// With an argument, the program first waits for a byte on standard input.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define lock pthread_mutex_lock
#define unlock pthread_mutex_unlock

pthread_mutex_t table_lock, priority_lock, timed_lock, queue_lock, *heap_lock, *shared_lock;
pthread_rwlock_t index_lock;
pthread_cond_t queue_filled;
sem_t tickets;
int own_word, shared_file;
// The end of this lies beyond the pages that the file backs.
struct {
    char before[0x10000];
    pthread_mutex_t mutex;
} cache;

static _Atomic pid_t sleeper;
static pthread_t thread;

// Returns 50 ms after the thread has begun a futex call on a word of `object`.
static void keep_waiting(pid_t tid, void *object, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    for (unsigned long number = 0, word = 0; number != SYS_futex || word - (unsigned long)object >= size; usleep(1000)) {
        FILE *file = fopen(path, "r");
        if (!file) exit(1);
        if (fscanf(file, "%lu %lx", &number, &word) != 2) number = 0;
        fclose(file);
    }
    usleep(50000);
}

static void *run(void *want) {
    sleeper = gettid();
    ((void (*)(void))want)();
    return NULL;
}

static void start(void (*want)(void)) {
    sleeper = 0;
    pthread_create(&thread, NULL, run, want);
    while (!sleeper) usleep(1000);
}

#define CONTEND(want, object) (start(want), keep_waiting(sleeper, &(object), sizeof(object)))
#define MUTEX(name, mutex) \
    void want_##name(void) { lock(&(mutex)), unlock(&(mutex)); } \
    void hold_##name(void) { lock(&(mutex)), CONTEND(want_##name, mutex), unlock(&(mutex)); }

MUTEX(table, table_lock)
MUTEX(cache, cache.mutex)
MUTEX(heap, *heap_lock)
MUTEX(priority, priority_lock)

void want_to_read(void) { pthread_rwlock_rdlock(&index_lock), pthread_rwlock_unlock(&index_lock); }
void want_to_write(void) { pthread_rwlock_wrlock(&index_lock), pthread_rwlock_unlock(&index_lock); }

void hold_against(void (*want)(void)) {
    pthread_rwlock_wrlock(&index_lock), CONTEND(want, index_lock), pthread_rwlock_unlock(&index_lock);
}

void hold_against_reader(void) { hold_against(want_to_read); }
void hold_against_writer(void) { hold_against(want_to_write); }

void want_in_vain(void) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 1;
    pthread_mutex_timedlock(&timed_lock, &limit);
}

void hold_too_long(void) { lock(&timed_lock), start(want_in_vain), pthread_join(thread, NULL), unlock(&timed_lock); }

void want_work(void) { lock(&queue_lock), pthread_cond_wait(&queue_filled, &queue_lock), unlock(&queue_lock); }

// The thread is idle at first, and then waits for the mutex inside `pthread_cond_wait`.
void hold_queue(void) {
    CONTEND(want_work, queue_filled);
    lock(&queue_lock), pthread_cond_signal(&queue_filled);
    keep_waiting(sleeper, &queue_lock, sizeof queue_lock), unlock(&queue_lock);
}

void want_ticket(void) { sem_wait(&tickets); }
void hold_ticket(void) { CONTEND(want_ticket, tickets), sem_post(&tickets); }

void want_own(void) { syscall(SYS_futex, &own_word, FUTEX_WAIT_PRIVATE, 0, NULL); }
void hold_own(void) { CONTEND(want_own, own_word), syscall(SYS_futex, &own_word, FUTEX_WAKE_PRIVATE, 1); }

void want_shared(pthread_mutex_t *mutex) { lock(mutex), unlock(mutex); }

// The child sees the mutex at another address.
void hold_shared(void) {
    pthread_mutex_t *view = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
    lock(shared_lock);
    pid_t child = fork();
    if (!child) want_shared(view), _exit(0);
    keep_waiting(child, view, sizeof *view), unlock(shared_lock);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) getchar();
    pthread_mutexattr_t inheriting, shared;
    pthread_mutexattr_init(&inheriting), pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutexattr_init(&shared), pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    heap_lock = calloc(1, sizeof *heap_lock);
    shared_file = memfd_create("locks", 0);
    if (ftruncate(shared_file, 4096)) return 1;
    shared_lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
    pthread_mutex_init(&priority_lock, &inheriting), pthread_mutex_init(shared_lock, &shared), sem_init(&tickets, 0, 0);
    void (*const holders[])(void) = {
        hold_table, hold_table, hold_table, hold_cache, hold_heap, hold_priority,
        hold_against_reader, hold_against_writer, hold_queue, hold_ticket, hold_own,
    };
    for (size_t index = 0; index < sizeof holders / sizeof *holders; index++) holders[index](), pthread_join(thread, NULL);
    hold_too_long();
    hold_shared();
}

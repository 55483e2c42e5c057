// Two threads each take one lock and then want the other's. The first thread holds a third lock, which another wants,
// until a byte comes on standard input.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t left_lock, right_lock, gate_lock;
static pthread_barrier_t both_hold;

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(second);
}

static void *left_first(void *unused) { return take_both(&left_lock, &right_lock), unused; }
static void *right_first(void *unused) { return take_both(&right_lock, &left_lock), unused; }
static void *want_gate(void *unused) { return pthread_mutex_lock(&gate_lock), unused; }

static void hold_gate(void) {
    pthread_t thread;
    pthread_mutex_lock(&gate_lock);
    pthread_create(&thread, NULL, want_gate, NULL);
    getchar();
    pthread_mutex_unlock(&gate_lock);
    pthread_join(thread, NULL);
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_create(&thread, NULL, left_first, NULL);
    pthread_create(&thread, NULL, right_first, NULL);
    hold_gate();
    pause();
}

/* Threads that fight over cache lines: `counters` is shared falsely, and `turn` truly. */
#include <pthread.h>

struct {
    long read, written;
} counters __attribute__((aligned(64))) = {1, 1};
long turn __attribute__((aligned(64))) = 1;

long reader(void) { return counters.read; }
void writer(void) { counters.written++; }
long take_the_turn_with_a_locked_instruction(void) { return __sync_fetch_and_add(&turn, 1); }

void *work(void *writes) { /* cppcheck-suppress constParameter ; pthread_create fixes the type */
    for (int round = 0; round < 1000000; round++) {
        writes ? writer() : (void)reader();
        take_the_turn_with_a_locked_instruction();
    }
    return NULL;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, work, &counters);
    work(NULL);
    return pthread_join(other, NULL);
}

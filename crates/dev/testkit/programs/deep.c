/* Spins under 50 frames of different functions for `deep MILLISECONDS`, and prints its own CPU time in seconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static __attribute__((noipa)) void spin(double until) {
    while (seconds() < until)
        for (int round = 0; round < 100000; round++) sink = sink * 31 + 1;
}

/* Each has 64 bytes of variables, and work to do after its call. */
#define LEVEL(name, inner) \
    static __attribute__((noipa)) void name(double until) { \
        volatile char room[64] = {0}; \
        inner(until); \
        sink += (unsigned long)room[0]; \
    }
#define FIVE(name, inner) \
    LEVEL(name##1, inner) LEVEL(name##2, name##1) LEVEL(name##3, name##2) LEVEL(name##4, name##3) LEVEL(name, name##4)

FIVE(a, spin) FIVE(b, a) FIVE(c, b) FIVE(d, c) FIVE(e, d) FIVE(f, e) FIVE(g, f) FIVE(h, g) FIVE(i, h)

int main(int count, char **words) {
    if (count != 2) return 2;
    i(atof(words[1]) / 1e3);
    printf("%f\n", seconds());
}

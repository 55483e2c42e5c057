// Sleeps 100 ms three times in nap() and 200 ms in doze(), spins between, and prints the nanoseconds of both.
// A second thread blocks in hang() for good.
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long rest(long milliseconds)
{
    long start = now();
    usleep((useconds_t)(milliseconds * 1000));
    return now() - start;
}

static long nap(void) { return rest(100); }
static long doze(void) { return rest(200); }

static void spin(void)
{
    for (long end = now() + 30000000; now() < end;) {
    }
}

static void *hang(void *nothing)
{
    pause();
    return nothing;
}

int main(void)
{
    pthread_t thread;
    long napped = 0;
    pthread_create(&thread, NULL, hang, NULL);
    for (int round = 0; round < 3; round++) {
        napped += nap();
        spin();
    }
    printf("%ld %ld\n", napped, doze());
    return 0;
}

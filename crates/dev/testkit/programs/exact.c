// Calls each function as often as its name says. Then it passes a marker five times, if that is switched on.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

volatile unsigned short exact_guarded_semaphore __attribute__((section(".probes")));
static volatile int calls;

#define COUNTED(times) \
    __attribute__((noinline)) void f_##times##x(void) { calls += times; }
COUNTED(1)
COUNTED(2)
COUNTED(3)
COUNTED(103)
COUNTED(997)
COUNTED(65535)

static void repeat(void (*function)(void), int times)
{
    for (int call = 0; call < times; call++)
        function();
}

// With an argument, it leaves out the longest run.
int main(int argc, char **argv)
{
    (void)argv;
    repeat(f_1x, 1);
    repeat(f_2x, 2);
    repeat(f_3x, 3);
    repeat(f_103x, 103);
    repeat(f_997x, 997);
    repeat(f_65535x, argc > 1 ? 0 : 65535);
    for (int pass = 0; pass < 5; pass++) {
        if (exact_guarded_semaphore)
            DTRACE_PROBE1(exact, guarded, -pass);
    }
    return 0;
}

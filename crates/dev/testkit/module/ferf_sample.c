// A module to put probes in. Writing N to its parameter `rounds` calls ferf_step() with 0 to N - 1.
#include <linux/module.h>

struct tally {
    volatile long sum;
    int last;
};

static struct tally tally;

// Not static, so that the compiler makes no clone of it.
long ferf_step(struct tally *into, int round);
noinline long ferf_step(struct tally *into, int round)
{
    into->last = round;
    if (round % 4 == 0)
        into->sum += round;
    return 2L * round;
}

static int run(const char *text, const struct kernel_param *parameter)
{
    int rounds, failure = kstrtoint(text, 10, &rounds);

    for (int round = 0; !failure && round < rounds; round++)
        ferf_step(&tally, round);
    return failure;
}

static const struct kernel_param_ops operations = {.set = run};
module_param_cb(rounds, &operations, NULL, 0200);
MODULE_LICENSE("Dual MIT/GPL");

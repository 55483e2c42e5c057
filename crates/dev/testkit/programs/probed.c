// A program to put probes in: `probed primes N`, or `probed` to walk a structure once.
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

enum colour { RED, GREEN = 7 };

struct leaf {
    short c[4];
    const char *label;
    char tag[8];
    unsigned low : 3;
    int high : 11;
    enum colour colour;
};

typedef struct tree {
    long depth;
    struct leaf b;
    union {
        struct {
            int first;
            unsigned char second;
        };
        unsigned long whole;
    };
    struct tree *next;
    int *numbers;
} tree_t;

int total = 41;
static long hidden = -5;
struct leaf outer = {{9, 8, 7, 6}, "outer", "far", 1, 2, RED};

static inline __attribute__((always_inline)) int twice(int half)
{
    int doubled = half * 2;
    total += doubled;
    return doubled;
}

__attribute__((noinline)) int isprime(int a)
{
    for (int divisor = 2; divisor * divisor <= a; divisor++) {
        if (a % divisor == 0)
            return 0;
    }
    return a > 1;
}

__attribute__((noinline)) long walk(const tree_t *a, const char *name, unsigned char step)
{
    long sum = a->depth + step;
    int early = rand() % 5;
    printf("%s %d\n", name, early);
    sum += twice(a->first + a->second);
    printf("%ld %s %s\n", sum, a->b.label, a->b.tag);
    sum += twice(a->b.c[2]) + (long)a->whole;
    hidden += a->next->numbers[1] + a->b.low + a->b.high + a->b.colour;
    return sum - (long)a->whole;
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        int found = 0;
        for (int n = 1; n <= atoi(argv[2]); n++)
            found += isprime(n);
        printf("%d\n", found);
        return 0;
    }
    int numbers[] = {10, 20, 30};
    tree_t last = {.depth = 2, .numbers = numbers};
    tree_t root = {1, {{1, 2, -3, 4}, "label", "tag", 5, 300, GREEN}, {{77, 200}}, &last, numbers};
    long result = walk(&root, argv[0], (unsigned char)(argc + 2));
    DTRACE_PROBE2(probed, walked, result, argc);
    printf("%ld %ld %d\n", result, hidden, outer.c[0]);
    return 0;
}

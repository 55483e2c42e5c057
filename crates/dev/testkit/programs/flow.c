/* Every kind of branch, for `stepper` to follow from the breakpoint in `main`. The argument is how many numbers to sort. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int numbers[1 << 16];

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static int pick(int n) {
    switch (n % 6) {
    case 0: return n * 31 % 17;
    case 1: return n ^ 0x55;
    case 2: return fibonacci(n % 7);
    case 3: return n / 3;
    case 4: return 1000 - n;
    default: return n % 11;
    }
}

int main(int argc, char **argv) {
    const int count = argc > 1 ? atoi(argv[1]) & 0xffff : 30;
    char text[32];
    __asm__ volatile("int3");
    for (int i = 0; i < count; i++) {
        numbers[i] = pick(i);
    }
    qsort(numbers, (size_t)count, sizeof *numbers, compare);
    /* A call of the next instruction has no return, and the processor does not remember it. */
    __asm__ volatile("call 1f; 1: pop %%rcx; mov $3, %%ecx; 2: loop 2b" ::: "rcx");
    snprintf(text, sizeof text, "%d %d", fibonacci(8), getppid() > 0);
    _exit(text[0] != '2');
}

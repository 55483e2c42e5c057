/* Known page faults on every CPU. Usage: spread PAGES
 * There is a child called `childN` for each CPU that the program may use. It touches PAGES pages there from `before`, moves to
 * the next CPU, and touches as many more from `after`. The pages start at FIRST. The program prints the number of children. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST 0x7700000000UL

static long pages, page_size;

static __attribute__((noipa)) void touch(volatile char *start) {
    for (long page = 0; page < pages; page++) start[page * page_size] = 1;
}

static __attribute__((noipa)) void before(char *start) { touch(start); }
static __attribute__((noipa)) void after(char *start) { touch(start); }

static void move_to(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) exit(1);
}

static void child(int number, int cpu, int next_cpu) {
    char name[24];
    const size_t half = (size_t)(pages * page_size);
    snprintf(name, sizeof name, "child%d", number);
    prctl(PR_SET_NAME, name);
    char *start = mmap((void *)FIRST, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (start == MAP_FAILED) exit(1);
    madvise(start, 2 * half, MADV_NOHUGEPAGE);
    move_to(cpu);
    before(start);
    move_to(next_cpu);
    after(start + half);
    exit(0);
}

int main(int argc, char **argv) {
    cpu_set_t allowed;
    int cpus[CPU_SETSIZE], count = 0, status, failed = 0;
    if (argc != 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 2;
    pages = atol(argv[1]);
    page_size = sysconf(_SC_PAGESIZE);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) cpus[count++] = cpu;
    for (int number = 0; number < count; number++)
        if (fork() == 0) child(number, cpus[number], cpus[(number + 1) % count]);
    while (wait(&status) > 0) failed |= status;
    printf("%d\n", count);
    return failed != 0;
}

// Acts as a JIT: generates functions, moves one, and reuses their addresses. While a function runs, the thread has
// its name, so every sample says which name is right. The arguments are any of these words:
//
//   dump   write jit-PID.dump, with lines and unwind tables
//   map    write /tmp/perf-PID.map, which alone has the function `stub`
//   ticks  stamp the dump with the CPU's counter
//   wall   stamp the dump with the time of day
//   slow   put microseconds in the header and pause after it, as V8 does
//   fork   end by running the last function in a child
//   diverge  end by putting one function at an address in a child, and another there in the parent
//   late   after the first function, print a line and wait for one
//   stay   at the end, print a line and wait for standard input to close
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// LOOP counts its argument down. FRAME is the return address's register, and the rules for a function without a frame.
#ifdef __x86_64__
#define MACHINE EM_X86_64
static const uint8_t LOOP[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#define FRAME 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1
static uint64_t ticks(void) { return __builtin_ia32_rdtsc(); }
#else
#define MACHINE EM_AARCH64
static const uint32_t LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#define FRAME 30, 1, 0x1b, 0x0c, 31, 0, 0, 0
static uint64_t ticks(void) {
    uint64_t value = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}
#endif

enum { ARENA = 4096, SMALL = 64 };

static char **words;
static FILE *dump, *map;
static uint8_t *arena;

static int given(const char *word) {
    for (char **each = words; *each; each++)
        if (!strcmp(*each, word)) return 1;
    return 0;
}

static uint64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static uint64_t stamp(void) {
    return given("ticks") ? ticks() : nanoseconds(given("wall") ? CLOCK_REALTIME : CLOCK_MONOTONIC);
}

static void put(const void *bytes, size_t size) { fwrite(bytes, 1, size, dump); }
static void put32(uint32_t value) { put(&value, 4); }
static void put64(uint64_t value) { put(&value, 8); }

static void record(uint32_t type, size_t body) {
    put32(type), put32(16 + body), put64(stamp());
}

static FILE *create(const char *format) {
    char path[64];
    snprintf(path, sizeof path, format, getpid());
    FILE *file = fopen(path, "w+");
    if (!file) exit(1);
    return file;
}

static void start_dump(void) {
    dump = create("jit-%d.dump");
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) exit(1);
    put32(0x4A695444), put32(1), put32(40), put32(MACHINE), put32(0), put32(getpid());
    put64(given("slow") ? nanoseconds(CLOCK_REALTIME) / 1000 : stamp()), put64(given("ticks"));
    if (given("slow")) usleep(50000);
}

// The kernel reports the whole arena again each time that it becomes executable.
static void emit(size_t at) {
    mprotect(arena, ARENA, PROT_READ | PROT_WRITE);
    memcpy(arena + at, LOOP, sizeof LOOP);
    mprotect(arena, ARENA, PROT_READ | PROT_EXEC);
    __builtin___clear_cache((char *)arena, (char *)arena + ARENA);
}

static void list(const char *name, size_t at, size_t size) {
    if (map) fprintf(map, "%lx %zx %s\n", (unsigned long)(arena + at), size, name), fflush(map);
}

// `.eh_frame` and then `.eh_frame_hdr`, for a function whose size is a multiple of 8.
static void put_unwind_tables(int32_t size) {
    static const uint8_t common[] = {1, 'z', 'R', 0, 1, 0x78, FRAME, 0, 0};
    record(4, 24 + 68), put64(68), put64(20), put64(68);
    put32(20), put32(0), put(common, sizeof common);
    put32(16), put32(28), put32(-size - 32), put32(size), put32(0), put32(0);
    put("\x01\x1b\x03\x3b", 4), put32(-52), put32(1), put32(-size - 48), put32(-24);
}

// Function number N is line 100 + N of `made.up`. Returns that number.
static uint64_t load(const char *name, size_t at, size_t size) {
    static uint64_t index;
    uint64_t address = (uintptr_t)(arena + at);
    list(name, at, size);
    if (!dump) return 0;
    index++;
    record(2, 16 + 16 + 8), put64(address), put64(1), put64(address), put32(100 + index), put32(0), put("made.up", 8);
    put_unwind_tables(size);
    record(0, 40 + strlen(name) + 1 + size), put32(getpid()), put32(getpid());
    put64(address), put64(address), put64(size), put64(index), put(name, strlen(name) + 1), put(arena + at, size);
    fflush(dump);
    return index;
}

static void move(const char *name, uint64_t index, size_t from, size_t to) {
    list(name, to, SMALL);
    if (!dump) return;
    record(1, 48), put32(getpid()), put32(getpid()), put64((uintptr_t)(arena + to));
    put64((uintptr_t)(arena + from)), put64((uintptr_t)(arena + to)), put64(SMALL), put64(index);
    fflush(dump);
}

static void run(const char *name, size_t at, uint64_t milliseconds) {
    prctl(PR_SET_NAME, name);
    uint64_t end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    // That clock can also count time that a virtual machine's host took, in which nothing is sampled.
    for (uint64_t calls = 0; calls < milliseconds || nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end; calls++)
        ((void (*)(long))(arena + at))(200000);
}

static uint64_t function(const char *name, size_t at, uint64_t milliseconds) {
    emit(at);
    uint64_t index = load(name, at, SMALL);
    run(name, at, milliseconds);
    return index;
}

static void wait_for(int end) {
    puts("waiting"), fflush(stdout);
    for (int next = 0; next != end && next != EOF;) next = getchar();
}

int main(int count, char **arguments) {
    words = arguments + (count > 0);
    if (given("map")) map = create("/tmp/perf-%d.map");
    if (given("dump")) start_dump();
    arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    function("alpha", 0, 20);
    if (given("late")) wait_for('\n');
    uint64_t beta = function("beta", 0x100, 20);
    function("gamma", 0, 20);
    emit(0x400), move("beta", beta, 0x100, 0x400), run("beta", 0x400, 20);
    function("delta", 0x100, 20);
    load("wide", 0, 0x200), run("wide", 0x100, 20);
    if (map) emit(0x800), list("stub", 0x800, SMALL), run("stub", 0x800, 20);
    char name[16];
    for (int round = 0; round < 10; round++) snprintf(name, sizeof name, "round%d", round), function(name, 0x600, 10);
    if (given("fork") && fork() == 0) emit(0xa00), run(name, 0x600, 20), _exit(0);
    if (given("diverge")) {
        int is_child = fork() == 0;
        if (is_child) map = create("/tmp/perf-%d.map");
        function(is_child ? "child" : "parent", 0xc00, 50);
        if (is_child) _exit(0);
    }
    wait(NULL);
    if (given("stay")) wait_for(EOF);
    return 0;
}

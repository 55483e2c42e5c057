// Runs the function `spin` from places that are hard to name. Built with -DPLUGIN it is a library, `plugin`, whose
// function is `plugin_spin`. The arguments are any of these words:
//
//   copy     first move the function onto anonymous memory at the same address, as for huge pages
//   replace  put other code there, as a JIT would after a dlclose
//   library  run the plugin's function
//   memfd    the same, from a copy in a memfd
//   wait     print a line when all that is done, and run until standard input closes
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>

#ifdef PLUGIN
#define spin plugin_spin
#define run plugin_run
#endif

// This is the largest size of a page on any machine. The second function keeps other code out of the first one's page.
#define PAGE 65536
__attribute__((section(".text.own"), aligned(PAGE))) void spin(long rounds) {
    for (volatile long left = rounds; left > 0; left--) {
    }
}
__attribute__((section(".text.own"), aligned(PAGE), used)) static void next_page(void) {}

static int given(char **words, const char *word) {
    for (; *words; words++)
        if (!strcmp(*words, word)) return 1;
    return 0;
}

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void run(char **words) {
    char *code = (char *)spin;
    int shift = given(words, "replace") ? 256 : 0;
    if (given(words, "copy") || shift) {
        static char saved[PAGE];
        memcpy(saved, code, PAGE);
        mmap(code, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(code + shift, saved, PAGE - shift);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        __builtin___clear_cache(code, code + PAGE);
    }
    struct pollfd input = {.fd = 0, .events = POLLIN};
    int waits = given(words, "wait");
    if (waits) puts("ready"), fflush(stdout);
    for (long end = cpu_milliseconds() + 60; waits ? !poll(&input, 1, 0) : cpu_milliseconds() < end;)
        ((void (*)(long))(code + shift))(200000);
}

#ifndef PLUGIN
int main(int count, char **arguments) {
    char **words = arguments + (count > 0), path[32] = "./plugin";
    if (given(words, "memfd")) {
        int copy = memfd_create("plugin", 0);
        if (sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) < 0) return 1;
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    } else if (!given(words, "library")) {
        run(words);
        return 0;
    }
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) return 1;
    ((void (*)(char **))dlsym(plugin, "plugin_run"))(words);
    return 0;
}
#endif

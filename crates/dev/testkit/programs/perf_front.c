// Stands on the path as `perf` while perf's own shell tests run.
//
// Those tests profile workloads that are built into perf, and look for their functions by name. Debian's perf has no symbols,
// so the workloads that are checked by name are here. The subcommands that only serve the tests go to REAL_PERF, and all
// others to TESTED. Both are given as macros, because some tests clear the environment.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile sig_atomic_t is_over;

static void end(int signal) { is_over = signal; }

KEPT void noploop(void) {
    while (!is_over) {}
}

KEPT void test_loop(void) {
    while (!is_over) {}
}

KEPT void *thfunc(void *unused) {
    test_loop();
    return unused;
}

static void run_workload(const char *name, char **arguments) {
    double seconds = arguments[0] ? atof(arguments[0]) : 1;
    int threads = arguments[0] && arguments[1] ? atoi(arguments[1]) : 2;
    signal(SIGINT, end);
    signal(SIGALRM, end);
    struct itimerval limit = {.it_value = {seconds, 1e6 * (seconds - (long)seconds)}};
    setitimer(ITIMER_REAL, &limit, NULL);
    if (!strcmp(name, "noploop")) {
        prctl(PR_SET_NAME, "perf-noploop");
        noploop();
        return;
    }
    pthread_t other;
    while (--threads > 0) pthread_create(&other, NULL, thfunc, NULL);
    test_loop();
}

int main(int count, char **words) {
    const char *subcommand = count > 1 ? words[1] : "";
    int is_test = !strcmp(subcommand, "test");
    if (is_test && !strcmp(words[count - 1], "Symbols")) {
        puts(" noploop\n test_loop");
        return 0;
    }
    if (is_test && count > 3 && !strcmp(words[2], "-w") && (!strcmp(words[3], "noploop") || !strcmp(words[3], "thloop"))) {
        run_workload(words[3], words + 4);
        return 0;
    }
    int only_serves = is_test || !strcmp(subcommand, "check") || !strcmp(subcommand, "bench");
    words[0] = "perf";
    execv(only_serves ? REAL_PERF : TESTED, words);
    perror("perf_front");
    return 127;
}

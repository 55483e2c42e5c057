/* A simulated PMU, for LD_PRELOAD into ferf and perf alike. Every event that is opened is a file of readings.
 * It refuses what driver_rules.h says.
 *
 * An event counts 1000003 for each step of its config's low byte, from one step up, and more for its type, cache
 * operation and CPU. All are enabled for ENABLED nanoseconds. These variables shape the machine:
 *   PMU_SHARE     the percentage of that time for which a group with a hardware event runs (100)
 *   PMU_SHARE_1   the same on CPU 1 (PMU_SHARE)
 *   PMU_COUNTERS  how many hardware events fit a group (4)
 *   PMU_TYPES     if set, a task spends a quarter of its time on each of four CPUs, and each PMU has two of them
 *   PMU_ABSENT    if set, there is no hardware event
 *   PMU_OLD       if set, a generic event cannot name a PMU in its config
 *   PMU_FRAGILE   if set, starting a hardware event aborts the program
 *   PMU_SKEW      nanoseconds that every event's running time is short by (0)
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver_rules.h"

enum { MOST_FILES = 4096, READINGS = 8 };
static const uint64_t ENABLED = 400000000;

static struct event {
    int simulated, cpu, hardware, members;
    struct group attrs;
    uint64_t format, values[MOST_MEMBERS], ids[MOST_MEMBERS];
} events[MOST_FILES];

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* Each reading has as much again as the first. */
static void fill(int fd) {
    const struct event *event = &events[fd];
    const uint64_t share = setting("PMU_SHARE", 100);
    uint64_t running = ENABLED, words[READINGS * (3 + 2 * MOST_MEMBERS)], *next = words;
    if (getenv("PMU_TYPES")) {
        running /= event->cpu >= 0 ? 4 : event->hardware ? 2 : 1;
    }
    if (event->hardware) {
        running = running / 100 * (event->cpu == 1 ? setting("PMU_SHARE_1", share) : share);
    }
    running -= setting("PMU_SKEW", 0);
    for (uint64_t reading = 1; reading <= READINGS; reading++) {
        const uint64_t times = running ? reading : 0;
        const int group = (event->format & PERF_FORMAT_GROUP) != 0;
        *next++ = group ? (uint64_t)event->members : times * event->values[0];
        *next++ = reading * ENABLED;
        *next++ = reading * running;
        for (int member = 0; member < event->members; member++) {
            if (group) {
                *next++ = times * event->values[member];
            }
            if (event->format & PERF_FORMAT_ID) {
                *next++ = event->ids[member];
            }
        }
    }
    if (pwrite(fd, words, (size_t)(next - words) * sizeof *words, 0) < 0) {
        abort();
    }
}

static long open_event(const struct perf_event_attr *attr, int cpu, int leader) {
    const int hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_BREAKPOINT;
    const int generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    const uint64_t config = attr->config;
    const int unknown = attr->type == PERF_TYPE_HARDWARE && (config & 0xff) == PERF_COUNT_HW_BUS_CYCLES;
    if (unknown || (hardware && getenv("PMU_ABSENT")) || (generic && config >> 32 && getenv("PMU_OLD"))) {
        errno = ENOENT;
        return -1;
    }
    const int refusal = driver_refusal(attr, cpu, leader >= 0 ? &events[leader].attrs : NULL);
    if (refusal) {
        errno = refusal;
        return -1;
    }
    if (leader >= 0 && (events[leader].members == MOST_MEMBERS ||
                        (uint64_t)(events[leader].hardware + hardware) > setting("PMU_COUNTERS", 4))) {
        errno = EINVAL;
        return -1;
    }
    if (hardware && leader < 0 && (!attr->disabled || attr->enable_on_exec) && getenv("PMU_FRAGILE")) {
        abort();
    }
    const int fd = memfd_create("event", 0);
    if (fd < 0 || fd >= MOST_FILES) {
        return -1;
    }
    events[fd] = (struct event){.simulated = 1, .cpu = cpu, .format = attr->read_format};
    struct event *group = &events[leader >= 0 ? leader : fd];
    const uint64_t value = 1000003 * (1 + (config & 0xff)) + 70001 * attr->type + 503 * (config >> 8 & 0xff);
    group->values[group->members] = (value + 11 * (uint64_t)(cpu + 1)) / (config >> 16 & 1 ? 7 : 1);
    group->ids[group->members++] = (uint64_t)fd;
    group->attrs.members[group->attrs.size++] = *attr;
    group->hardware += hardware;
    fill(leader >= 0 ? leader : fd);
    return fd;
}

long syscall(long number, ...) {
    long word[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) {
        word[i] = va_arg(list, long);
    }
    va_end(list);
    if (number == SYS_perf_event_open) {
        return open_event((const struct perf_event_attr *)word[0], (int)word[2], (int)word[3]);
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    uint64_t *argument = va_arg(list, uint64_t *);
    va_end(list);
    if (_IOC_TYPE(request) != '$' || fd < 0 || fd >= MOST_FILES || !events[fd].simulated) {
        return (int)syscall(SYS_ioctl, fd, request, argument);
    }
    if (request == PERF_EVENT_IOC_ENABLE && events[fd].hardware && getenv("PMU_FRAGILE")) {
        abort();
    }
    if (request == PERF_EVENT_IOC_ID) {
        *argument = (uint64_t)fd;
    }
    return 0;
}

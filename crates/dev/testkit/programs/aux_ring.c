/* A simulated kernel with a tracing PMU, for LD_PRELOAD into ferf and perf alike. No real event is opened.
 *
 * Once the first AUX ring is mapped, a thread plays the file `trace` into it, and then creates the file `played`. If
 * `trace.2` appears later, that follows, and then `played.2`. The traced task has the mappings in
 * the file `maps`: lines of a start, an end, an offset and a path. Rings and filters are listed in the file `asked`.
 * It refuses what Linux 7.3's core and the tracer's driver refuse.
 *   AUX_PMU    the type of the tracing PMU, which is as in the models: 7 BTS, 8 PT, 11 SPE, 12 CoreSight and 13 PTT
 *   AUX_CPUS   a bit for each CPU that has the tracer (all)
 *   AUX_FLAGS  more flags for the records that announce Arm's traces
 *   AUX_BUSY   if set, pinned events find no counter
 *   AUX_UNIT   the size of the trace's records, none of which goes round the ring's end (1)
 *   AUX_LOSSY  if set, the trace is said to be truncated whenever the ring is full
 *   AUX_ERRNO  what opening the tracing event fails with
 *   AUX_MOST   the largest AUX ring that can be locked
 *   AUX_USER   if set, events on whole CPUs are refused, and so are physical addresses
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 1024, PAGE = 4096 };
enum { BTS = 7, PT = 8, SPE = 11, CORESIGHT = 12, PTT = 13 };
enum { RECORD_AUX_OUTPUT_HW_ID = 21, AUX_FLAG_CORESIGHT_RAW = 0x100 };

static struct event {
    /* `mapped` is set if it has mapped its ring itself, and has not been redirected to it. */
    int simulated, pid, cpu, enabled, mapped;
    struct perf_event_attr attr;
    struct perf_event_mmap_page *page;
} events[MOST_FILES];

/* The thread that plays the trace outlives the recorder's interest in it, so this event's descriptor is never closed and
 * its two rings are never unmapped. */
static int traced = -1, overwrites;
static char *area;

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static struct event *find(int fd) { return fd >= 0 && fd < MOST_FILES && events[fd].simulated ? &events[fd] : NULL; }

static int is_tracer(const struct perf_event_attr *attr) { return attr->type == setting("AUX_PMU", 0); }

static int clock_of(const struct perf_event_attr *attr) { return attr->use_clockid ? attr->clockid : -1; }

static void note(const char *name, const char *text) {
    FILE *file = fopen(name, "a");
    if (file) {
        fprintf(file, "%s\n", text);
        fclose(file);
    }
}

/* Its process and its thread. */
static uint64_t task(void) { return (uint64_t)events[traced].pid * 0x100000001; }

/* Appends a record of the tracing event to its ring, with `text` after the words unless that is null. */
static void emit(uint32_t type, const uint64_t *words, size_t count, const char *text) {
    const struct event *event = &events[traced];
    const uint64_t fields = event->attr.sample_type;
    uint64_t record[600] = {0}, *next = record + 1 + count;
    memcpy(record + 1, words, 8 * count);
    if (text) {
        next += strlen(strcpy((char *)next, text)) / 8 + 1;
    }
    *next++ = task();
    if (fields & PERF_SAMPLE_TIME) {
        *next++ = 1000;
    }
    if (fields & PERF_SAMPLE_CPU) {
        *next++ = event->cpu < 0 ? 0 : (uint64_t)event->cpu;
    }
    *next++ = (uint64_t)traced;
    const uint64_t size = 8 * (uint64_t)(next - record), head = event->page->data_head;
    record[0] = type | (uint64_t)PERF_RECORD_MISC_USER << 32 | size << 48;
    for (uint64_t word = 0; word < size / 8; word++) {
        ((uint64_t *)event->page)[(PAGE + (head + 8 * word) % event->page->data_size) / 8] = record[word];
    }
    __atomic_store_n(&event->page->data_head, head + size, __ATOMIC_RELEASE);
}

static void introduce(void) {
    const uint64_t who = task();
    emit(PERF_RECORD_ITRACE_START, &who, 1, NULL);
    if (events[traced].cpu >= 0) {
        emit(PERF_RECORD_SWITCH, &who, 0, NULL);
    }
    if (events[traced].attr.type == CORESIGHT) {
        emit(RECORD_AUX_OUTPUT_HW_ID, (const uint64_t[]){0x10}, 1, NULL);
    }
    emit(PERF_RECORD_COMM, &who, 1, "flow");
    FILE *maps = fopen("maps", "r");
    unsigned long start, end, offset;
    char path[4096];
    while (maps && fscanf(maps, "%lx %lx %lx %4095s", &start, &end, &offset, path) == 4) {
        emit(PERF_RECORD_MMAP, (const uint64_t[]){who, start, end - start, offset}, 4, path);
    }
    if (maps) {
        fclose(maps);
    }
}

/* As in the kernel, a full ring turns the event off, and only the recorder turns it on again. */
static void await_room(uint64_t head, uint64_t wanted) {
    struct event *event = &events[traced];
    const struct perf_event_mmap_page *page = event->page;
    __atomic_store_n(&event->enabled, 0, __ATOMIC_SEQ_CST);
    if (overwrites || head + wanted - __atomic_load_n(&page->aux_tail, __ATOMIC_SEQ_CST) <= page->aux_size) {
        return;
    }
    emit(PERF_RECORD_AUX, (const uint64_t[]){head, 0, getenv("AUX_LOSSY") ? PERF_AUX_FLAG_TRUNCATED : 0}, 3, NULL);
    eventfd_write(traced, 1);
    while (!__atomic_load_n(&event->enabled, __ATOMIC_SEQ_CST)) {
        usleep(1000);
    }
    eventfd_t count;
    eventfd_read(traced, &count);
    await_room(head, wanted);
}

static void play(const char *name, const char *done) {
    static uint64_t head;
    struct perf_event_mmap_page *page = events[traced].page;
    const uint64_t unit = setting("AUX_UNIT", 1), size = page->aux_size;
    while (access(name, R_OK) != 0) {
        usleep(1000);
    }
    FILE *trace = fopen(name, "r");
    char piece[24 * 64];
    const uint64_t first = head, type = events[traced].attr.type;
    for (size_t len; trace && (len = fread(piece, 1, sizeof piece, trace)) > 0;) {
        await_room(head, len + unit - 1);
        for (size_t byte = 0; byte < len; byte++) {
            head += head % size == size - size % unit ? size % unit : 0;
            area[head++ % size] = piece[byte];
        }
        /* All drivers but CoreSight's give only a place in the ring when they overwrite it. */
        __atomic_store_n(&page->aux_head, overwrites && type != CORESIGHT ? head % size : head, __ATOMIC_RELEASE);
    }
    if (type >= SPE) {
        const uint64_t flags = setting("AUX_FLAGS", 0) | (overwrites ? PERF_AUX_FLAG_OVERWRITE : 0) |
                               (type == CORESIGHT ? AUX_FLAG_CORESIGHT_RAW : 0);
        emit(PERF_RECORD_AUX, (const uint64_t[]){overwrites ? head : first, head - first, flags}, 3, NULL);
    }
    if (trace) {
        fclose(trace);
    }
    note(done, "");
}

static void *hardware(void *unused) {
    play("trace", "played");
    play("trace.2", "played.2");
    return unused;
}

static int area_errno(const struct event *event, size_t len, int protection, off_t offset) {
    const struct perf_event_mmap_page *page = event->page;
    if (!page || page->aux_offset != (uint64_t)offset || page->aux_size != len || page->aux_offset < PAGE + page->data_size ||
        (len & (len - 1))) {
        return EINVAL;
    }
    /* The kernel would count the mapping up from zero, and warn of a use after free. */
    if (!event->mapped) {
        fputs("refcount_t: addition on 0: the AUX area is mapped on a redirected descriptor\n", stderr);
        return EBUSY;
    }
    if (len > setting("AUX_MOST", len)) {
        return EPERM;
    }
    if (!is_tracer(&event->attr)) {
        return EOPNOTSUPP;
    }
    const int is_unfit = event->attr.type == SPE ? len < 2 * PAGE
                                                 : event->attr.type == PTT && (len < 16 << 20 || !(protection & PROT_WRITE));
    return is_unfit ? ENOMEM : 0;
}

static int ring_errno(const struct event *event, size_t len) {
    const size_t pages = len / PAGE - 1;
    if ((event->cpu == -1 && event->attr.inherit) || (pages & (pages - 1))) {
        return EINVAL;
    }
    return event->page && !event->mapped ? EBUSY : 0;
}

static void *map_area(int fd, size_t len, int protection, void *memory) {
    char text[64];
    snprintf(text, sizeof text, "cpu %d: %zu bytes%s", events[fd].cpu, len, protection & PROT_WRITE ? "" : ", overwritten");
    note("asked", text);
    if (traced < 0) {
        traced = fd, area = memory, overwrites = !(protection & PROT_WRITE);
        introduce();
        sigset_t all, before;
        pthread_t thread;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        pthread_create(&thread, NULL, hardware, NULL);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return memory;
}

void *mmap(void *address, size_t len, int protection, int flags, int fd, off_t offset) {
    struct event *event = find(fd);
    if (!event) {
        return (void *)syscall(SYS_mmap, address, len, protection, flags, fd, offset);
    }
    errno = offset ? area_errno(event, len, protection, offset) : ring_errno(event, len);
    if (errno) {
        return MAP_FAILED;
    }
    void *memory = (void *)syscall(SYS_mmap, 0L, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (offset) {
        return map_area(fd, len, protection, memory);
    }
    /* A tick of the time stamp counter is half a nanosecond. */
    event->page = memory, event->mapped = 1;
    *event->page = (struct perf_event_mmap_page){.time_shift = 1, .time_mult = 1, .data_offset = PAGE, .data_size = len - PAGE};
    event->page->cap_user_time = event->page->cap_user_time_zero = 1;
    return memory;
}

void *mmap64(void *address, size_t len, int protection, int flags, int fd, off64_t offset) {
    return mmap(address, len, protection, flags, fd, offset);
}

int munmap(void *address, size_t len) {
    const int is_played_into = traced >= 0 && (address == area || address == events[traced].page);
    return is_played_into ? 0 : (int)syscall(SYS_munmap, address, len);
}

/* SPE is a Neoverse V1's, which has none of the later filters and cannot discard. */
static int driver_errno(const struct perf_event_attr *attr, int pid, int cpu) {
    const uint64_t pt_terms = 0x0f7bfe33, pt_bit = 1, pt_branch = 1 << 13, spe_later = 0xffULL << 35, spe_physical = 6;
    if (cpu >= 0 && !(setting("AUX_CPUS", UINT64_MAX) >> cpu % 64 & 1)) {
        return ENOENT;
    }
    switch (attr->type) {
    case PT:
        return (attr->config & ~pt_terms) || (attr->config & (pt_bit | pt_branch)) == pt_branch ? EINVAL : 0;
    case SPE:
        if (attr->exclude_idle || (attr->config & spe_later)) {
            return EOPNOTSUPP;
        }
        return attr->freq ? EINVAL : (attr->config & spe_physical) && getenv("AUX_USER") ? EACCES : 0;
    case PTT:
        if (pid != -1) {
            return EOPNOTSUPP;
        }
        return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle || attr->exclude_host ||
                       attr->exclude_guest
                   ? EINVAL
                   : 0;
    default:
        return 0;
    }
}

static int open_errno(const struct perf_event_attr *attr, int pid, int cpu, int group) {
    const struct event *leader = find(group);
    if (getenv("AUX_USER") && (pid == -1 || (attr->sample_type & PERF_SAMPLE_PHYS_ADDR))) {
        return EACCES;
    }
    if (leader && (leader->pid != pid || leader->cpu != cpu || clock_of(&leader->attr) != clock_of(attr) || attr->pinned ||
                   attr->exclusive)) {
        return EINVAL;
    }
    if (!is_tracer(attr)) {
        return 0;
    }
    /* A tracer serves one event at a time in each place. */
    for (const struct event *other = events; other < events + MOST_FILES; other++) {
        if (other->simulated && is_tracer(&other->attr) && other->pid == pid && (other->cpu == cpu || other->cpu < 0 || cpu < 0)) {
            return EBUSY;
        }
    }
    return (int)setting("AUX_ERRNO", (uint64_t)driver_errno(attr, pid, cpu));
}

/* A pipe that nobody reads answers every poll with POLLERR, as a pinned event without a counter does. */
static int failed_descriptor(void) {
    int ends[2];
    return pipe(ends) == 0 && close(ends[0]) == 0 ? ends[1] : -1;
}

static long open_event(const struct perf_event_attr *attr, int pid, int cpu, int group) {
    errno = open_errno(attr, pid, cpu, group);
    const int fd = errno ? -1 : attr->pinned && getenv("AUX_BUSY") ? failed_descriptor() : eventfd(0, EFD_NONBLOCK);
    if (fd < 0 || fd >= MOST_FILES) {
        return -1;
    }
    events[fd] = (struct event){.simulated = 1, .pid = pid, .cpu = cpu, .attr = *attr};
    return fd;
}

long syscall(long number, ...) {
    long words[6];
    va_list list;
    va_start(list, number);
    for (long *word = words; word < words + 6; word++) {
        *word = va_arg(list, long);
    }
    va_end(list);
    if (number == SYS_perf_event_open) {
        return open_event((const struct perf_event_attr *)words[0], (int)words[1], (int)words[2], (int)words[3]);
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int close(int fd) {
    if (find(fd)) {
        events[fd].simulated = 0;
    }
    return fd >= 0 && fd == traced ? 0 : (int)syscall(SYS_close, fd);
}

static int redirect(struct event *event, const struct event *owner) {
    if (!owner || owner == event || !owner->page || event->mapped || owner->cpu != event->cpu ||
        (event->cpu == -1 && owner->pid != event->pid) || clock_of(&owner->attr) != clock_of(&event->attr) ||
        owner->attr.write_backward != event->attr.write_backward) {
        errno = EINVAL;
        return -1;
    }
    event->page = owner->page;
    return 0;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    struct event *event = find(fd);
    if (!event) {
        return (int)syscall(SYS_ioctl, fd, request, argument);
    } else if (request == PERF_EVENT_IOC_ID) {
        *(uint64_t *)argument = (uint64_t)fd;
    } else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        return redirect(event, find((int)(intptr_t)argument));
    } else if (request == PERF_EVENT_IOC_SET_FILTER) {
        note("asked", argument);
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        __atomic_store_n(&event->enabled, 1, __ATOMIC_SEQ_CST);
    }
    return 0;
}

/* perf looks for these PMUs only if CPUID's vendor is Intel. It puts that name into words with this function. */
int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format, va_list list) {
    if (strcmp(format, "%s,%u,%u,%u$") == 0) {
        return snprintf(text, size, "GenuineIntel,6,78,3$");
    }
    int (*next)(char *, size_t, int, size_t, const char *, va_list) = dlsym(RTLD_NEXT, "__vsnprintf_chk");
    return next(text, size, flag, room, format, list);
}

/* A simulated kernel with a tracing PMU, for LD_PRELOAD into ferf and perf alike. No real event is opened.
 *
 * Once the first AUX ring is mapped, a thread plays the file `trace` into it, and then creates the file `played`. If
 * `trace.2` appears later, that follows, and then `played.2`. The traced task has the mappings in
 * the file `maps`: lines of a start, an end, an offset and a path. Rings and filters are listed in the file `asked`.
 *   AUX_PMU    the type of the tracing PMU
 *   AUX_UNIT   the size of the trace's records, none of which goes round the ring's end (1)
 *   AUX_LOSSY  if set, the trace is said to be truncated whenever the ring is full
 *   AUX_ERRNO  what opening the tracing event fails with
 *   AUX_MOST   the largest AUX ring that can be locked
 *   AUX_USER   if set, events on whole CPUs are refused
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

static struct event {
    int simulated, pid, cpu, enabled;
    struct perf_event_attr attr;
    struct perf_event_mmap_page *page;
} events[MOST_FILES];

static int traced = -1, overwrites;
static char *area;

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static struct event *find(int fd) { return fd >= 0 && fd < MOST_FILES && events[fd].simulated ? &events[fd] : NULL; }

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
        *next++ = (uint64_t)event->cpu;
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
    for (size_t len; trace && (len = fread(piece, 1, sizeof piece, trace)) > 0;) {
        await_room(head, len + unit - 1);
        for (size_t byte = 0; byte < len; byte++) {
            head += head % size == size - size % unit ? size % unit : 0;
            area[head++ % size] = piece[byte];
        }
        /* The drivers give only a place in the ring when they overwrite it. */
        __atomic_store_n(&page->aux_head, overwrites ? head % size : head, __ATOMIC_RELEASE);
    }
    if (trace) {
        fclose(trace);
    }
    note(done, "");
}

static void *hardware(void *unused) {
    introduce();
    play("trace", "played");
    play("trace.2", "played.2");
    return unused;
}

static void *map_area(int fd, size_t len, int protection, off_t offset, void *memory) {
    const struct perf_event_mmap_page *page = events[fd].page;
    if (!page || events[fd].attr.type != setting("AUX_PMU", 0) || page->aux_offset != (uint64_t)offset ||
        page->aux_size != len || page->aux_offset < PAGE + page->data_size || (len & (len - 1))) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    if (len > setting("AUX_MOST", len)) {
        errno = EPERM;
        return MAP_FAILED;
    }
    char text[64];
    snprintf(text, sizeof text, "cpu %d: %zu bytes%s", events[fd].cpu, len, protection & PROT_WRITE ? "" : ", overwritten");
    note("asked", text);
    if (traced < 0) {
        traced = fd, area = memory, overwrites = !(protection & PROT_WRITE);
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
    void *memory = (void *)syscall(SYS_mmap, 0L, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (offset) {
        return map_area(fd, len, protection, offset, memory);
    }
    /* A tick of the time stamp counter is half a nanosecond. */
    event->page = memory;
    *event->page = (struct perf_event_mmap_page){.time_shift = 1, .time_mult = 1, .data_offset = PAGE, .data_size = len - PAGE};
    event->page->cap_user_time = event->page->cap_user_time_zero = 1;
    return memory;
}

void *mmap64(void *address, size_t len, int protection, int flags, int fd, off64_t offset) {
    return mmap(address, len, protection, flags, fd, offset);
}

static long open_event(const struct perf_event_attr *attr, int pid, int cpu) {
    errno = attr->type == setting("AUX_PMU", 0) ? (int)setting("AUX_ERRNO", 0) : 0;
    errno = pid == -1 && getenv("AUX_USER") ? EACCES : errno;
    const int fd = errno ? -1 : eventfd(0, EFD_NONBLOCK);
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
        return open_event((const struct perf_event_attr *)words[0], (int)words[1], (int)words[2]);
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int close(int fd) {
    if (find(fd)) {
        events[fd].simulated = 0;
    }
    return (int)syscall(SYS_close, fd);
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
        event->page = events[(int)(intptr_t)argument].page;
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

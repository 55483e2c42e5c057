// A filter for `script --dlfilter`. It keeps the samples in the function that its first argument names, and prints
// what it has learnt at the start of their lines. With the argument "fail", it fails.
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;
static long seen;

int start(void **data, void *context) {
    int count;
    char **arguments = perf_dlfilter_fns.args(context, &count);
    if (count != 1 || perf_dlfilter_fns.resolve_ip(context)) return -22;
    *data = arguments[0];
    return 0;
}

int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *context) {
    seen++;
    return strcmp(data, "fail") ? 0 : -5;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *context) {
    const struct perf_dlfilter_al *at = perf_dlfilter_fns.resolve_ip(context);
    if (!at->sym || (strcmp(data, "all") && strcmp(data, at->sym))) return 1;

    // A location of the interface's first version ends before `priv`, which must so stay as it is.
    struct perf_dlfilter_al again = {.size = sizeof again - sizeof again.priv, .priv = &seen};
    if (perf_dlfilter_fns.resolve_address(context, sample->ip, &again) || again.priv != &seen) return -1;

    __u32 length = 0;
    unsigned char code = 0;
    perf_dlfilter_fns.insn(context, &length);
    perf_dlfilter_fns.object_code(context, sample->ip, &code, 1);
    printf("%s %d %d %llu %llu %llx %u %llu %llu: ", sample->event, sample->tid, sample->cpu, sample->time,
           sample->period, sample->data_src, sample->size, sample->raw_callchain_nr,
           perf_dlfilter_fns.attr(context)->sample_type);
    printf("%s %s %s+%u %llx %llx %llx %d %d %02x %u %02x: ", at->comm, at->dso, again.sym, at->symoff, at->addr,
           at->sym_start, at->sym_end, at->is_64_bit, at->is_kernel_ip, at->buildid[0], length, code);
    return 0;
}

int stop(void *data, void *context) {
    printf("seen %ld\n", seen);
    return 0;
}

const char *filter_description(const char **details) {
    *details = "Its argument is the function.";
    return "Keep one function";
}

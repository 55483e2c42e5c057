/* What Linux 7.3's PMU drivers refuse, for the simulated PMU. The machine is the tree that SYSFS_PATH names. */
#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 32, MOST_PMUS = 64, NEWEST_ATTR_SIZE = 176 };

struct group {
    int size;
    struct perf_event_attr members[MOST_MEMBERS];
};

struct pmu {
    char name[64];
    unsigned type;
    /* A bit for each CPU, if it is one of several types of core. */
    uint64_t cpus;
    int is_core, is_core_type, is_uncore, has_slots, has_frontend, has_loads_aux;
};

static int read_detail(const char *directory, const char *file, char *text, int size) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", directory, file);
    FILE *stream = fopen(path, "r");
    if (!stream) {
        return 0;
    }
    if (!fgets(text, size, stream)) {
        text[0] = 0;
    }
    fclose(stream);
    return 1;
}

static uint64_t cpu_bits(char *list) {
    uint64_t bits = 0;
    while (*list >= '0' && *list <= '9') {
        unsigned long first = strtoul(list, &list, 10);
        const unsigned long last = *list == '-' ? strtoul(list + 1, &list, 10) : first;
        for (; first <= last && first < 64; first++) {
            bits |= UINT64_C(1) << first;
        }
        list += *list == ',';
    }
    return bits;
}

static int load_pmus(struct pmu *pmus) {
    char pattern[512], text[128];
    glob_t found;
    int count = 0;
    if (!getenv("SYSFS_PATH")) {
        return 0;
    }
    snprintf(pattern, sizeof pattern, "%s/bus/event_source/devices/*", getenv("SYSFS_PATH"));
    if (glob(pattern, 0, NULL, &found)) {
        return 0;
    }
    for (size_t index = 0; index < found.gl_pathc && count < MOST_PMUS; index++) {
        const char *directory = found.gl_pathv[index];
        if (!read_detail(directory, "type", text, sizeof text)) {
            continue;
        }
        struct pmu *pmu = &pmus[count++];
        pmu->type = (unsigned)strtoul(text, NULL, 10);
        snprintf(pmu->name, sizeof pmu->name, "%s", strrchr(directory, '/') + 1);
        pmu->is_core_type = read_detail(directory, "cpus", text, sizeof text);
        pmu->cpus = pmu->is_core_type ? cpu_bits(text) : 0;
        pmu->is_core = pmu->is_core_type || !strcmp(pmu->name, "cpu");
        pmu->is_uncore = !strncmp(pmu->name, "uncore_", 7) || !strncmp(pmu->name, "cstate_", 7) ||
                         !strncmp(pmu->name, "amd_", 4) || !strcmp(pmu->name, "power");
        pmu->has_slots = read_detail(directory, "events/slots", text, sizeof text);
        pmu->has_frontend = read_detail(directory, "format/frontend", text, sizeof text);
        pmu->has_loads_aux = read_detail(directory, "events/mem-loads-aux", text, sizeof text);
    }
    globfree(&found);
    return count;
}

/* The PMU whose counters an event takes. NULL for a software event, and for a PMU that the tree lacks. */
static const struct pmu *pmu_of(const struct perf_event_attr *attr) {
    static struct pmu pmus[MOST_PMUS];
    static int count = -1;
    if (count < 0) {
        count = load_pmus(pmus);
    }
    const int generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    const unsigned type = generic ? (unsigned)(attr->config >> 32) : attr->type;
    const struct pmu *any_core = NULL;
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT) {
        return NULL;
    }
    for (const struct pmu *pmu = pmus; pmu < pmus + count; pmu++) {
        if (pmu->type == (type ? type : PERF_TYPE_RAW)) {
            return strcmp(pmu->name, "msr") ? pmu : NULL;
        }
        any_core = pmu->is_core && !any_core ? pmu : any_core;
    }
    return type ? NULL : any_core;
}

static int is_raw(const struct perf_event_attr *attr, uint64_t mask, uint64_t code) {
    return attr->type == PERF_TYPE_RAW && (attr->config & mask) == code;
}

static int uses_frontend(const struct perf_event_attr *attr) {
    return is_raw(attr, 0xff, 0xc6) || is_raw(attr, 0xffff, 0x40ad) || is_raw(attr, 0xffff, 0x04c2);
}

static int intel_refusal(const struct pmu *pmu, const struct perf_event_attr *attr, const struct group *group) {
    const int is_share = pmu->has_slots && is_raw(attr, 0xf8ff, 0x8000);
    const struct perf_event_attr *leader = group ? &group->members[0] : attr;
    int has_loads_aux = 0;
    if (is_share && (attr->sample_period || leader->sample_period || !is_raw(leader, 0xffff, 0x400) ||
                     attr->config >> 16 || attr->config1)) {
        return EINVAL;
    }
    for (int index = 0; group && index < group->size; index++) {
        const struct perf_event_attr *other = &group->members[index];
        const int clash = pmu->has_frontend && uses_frontend(attr) && uses_frontend(other) && attr->config1 != other->config1;
        /* Each share has one place in its register. */
        if (clash || (is_share && is_raw(other, 0xffff, attr->config))) {
            return EINVAL;
        }
        has_loads_aux |= is_raw(other, 0xffff, 0x8203);
    }
    const int needs_aux = pmu->has_loads_aux && is_raw(attr, 0xffff, 0x1cd) && (attr->sample_type & PERF_SAMPLE_DATA_SRC);
    return needs_aux && !has_loads_aux ? ENODATA : 0;
}

/* The errno that the kernel gives, or 0. `group` is NULL for a leader. */
static int driver_refusal(const struct perf_event_attr *attr, int cpu, const struct group *group) {
    const struct pmu *pmu = pmu_of(attr);
    const int leaves_out_a_side = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
    const int leaves_out_more = attr->exclude_host || attr->exclude_guest || attr->exclude_idle;
    if (attr->size > NEWEST_ATTR_SIZE) {
        return E2BIG;
    }
    if (!pmu) {
        return 0;
    }
    for (int index = 0; group && index < group->size; index++) {
        const struct pmu *other = pmu_of(&group->members[index]);
        if (other && other != pmu && other->is_core + other->is_uncore && pmu->is_core + pmu->is_uncore) {
            return EINVAL;
        }
    }
    if (pmu->is_core_type && (attr->type || attr->config >> 32) && cpu >= 0 && !(cpu < 64 && pmu->cpus >> cpu & 1)) {
        return ENOENT;
    }
    if (pmu->is_uncore && (cpu < 0 || attr->sample_period || leaves_out_a_side || leaves_out_more)) {
        return EINVAL;
    }
    /* IBS leaves out a side only by software, which bit 0 of config2 asks for. */
    if (!strncmp(pmu->name, "ibs_", 4) && (leaves_out_more || (leaves_out_a_side && !(attr->config2 & 1)))) {
        return EINVAL;
    }
    return pmu->is_core ? intel_refusal(pmu, attr, group) : 0;
}

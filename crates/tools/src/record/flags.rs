//! `record`'s flags.

use crate::flags::{Flag, Takes, flag, switch, valued};

pub const FLAGS: &[Flag] = &[
    valued('e', "event", "event", "what to sample (default: cycles, or else cpu-clock)"),
    valued('F', "freq", "freq or 'max'", "samples a second (default: 4000)"),
    switch(' ', "strict-freq", "fail if that is above the kernel's limit"),
    valued('c', "count", "n", "one sample for every n events"),
    switch('g', "", "record call chains"),
    valued(
        ' ',
        "call-graph",
        "fp[,depth]|dwarf[,bytes]|unwind[,bytes]|lbr",
        "record call chains by frame pointer, copy the stack for report to unwind,\n\
         or unwind it at once: whole stacks without frame pointers, in a small file;\n\
         or take them from an Intel CPU's record of calls",
    ),
    switch('b', "branch-any", "record the last branches that were taken"),
    valued(
        'j',
        "branch-filter",
        "filter[,filter...]",
        "record those of some kinds: any any_call any_ret call cond ind_call ind_jmp abort_tx in_tx no_tx;\n\
         in some code: u k hv; with more or less: save_type priv hw_index counter no_flags no_cycles",
    ),
    flag(
        'I',
        "intr-regs",
        Takes::Joined("register,..."),
        "record registers where the event hit; ? lists them",
    ),
    flag(' ', "user-regs", Takes::Joined("register,..."), "record the registers of user space"),
    switch(' ', "transaction", "record why transactions aborted"),
    switch(' ', "exclude-perf", "leave ferf's own hits out of the tracepoints of the -e before it"),
    switch('R', "raw-samples", "record each sample's raw data (the default for tracepoints)"),
    switch(' ', "user-callchains", "keep only the user part of call chains"),
    switch(' ', "kernel-callchains", "keep only the kernel part of call chains"),
    switch('d', "data", "record data addresses, with their sources and their mappings"),
    switch(' ', "sample-mem-info", "record where each access found its data"),
    switch(' ', "data-mmap", "record the mappings that are not executable too"),
    switch('T', "timestamp", "record times (the default)"),
    switch('P', "period", "record periods (the default with -F)"),
    switch('s', "stat", "record each thread's counts when it exits"),
    switch('W', "weight", "record weights"),
    switch(' ', "sample-cpu", "record the CPU"),
    switch(' ', "sample-identifier", "record the event's id first in each sample"),
    switch(' ', "phys-data", "record physical data addresses"),
    switch(' ', "data-page-size", "record the page size of data addresses"),
    switch(' ', "code-page-size", "record the page size of sampled instructions"),
    switch(' ', "switch-events", "record context switches"),
    switch(' ', "running-time", "record enabled and running times with :S"),
    switch(' ', "off-cpu", "also record how long threads are blocked, and where"),
    switch(' ', "no-bpf-event", "do not record the loading of BPF programs"),
    valued(
        'k',
        "clockid",
        "clockid",
        "take times from this clock: monotonic (the default), monotonic_raw, realtime, boottime, tai",
    ),
    valued(
        'D',
        "delay",
        "ms",
        "start sampling after this long; -1 waits for --control; 10-20,30-40 are spans",
    ),
    valued(
        'm',
        "mmap-pages",
        "pages[,pages]",
        "the size of each CPU's ring, and of its AUX ring, in pages or with a unit",
    ),
    switch(' ', "per-thread", "a ring for each thread, and not for each CPU; new threads are not watched"),
    flag(
        'S',
        "snapshot",
        Takes::Joined("[e][size]"),
        "keep a hardware trace only on SIGUSR2 or --control's `snapshot`, and with e at the end",
    ),
    switch(' ', "no-buffering", "write each sample at once"),
    switch(' ', "overwrite", "keep only the newest ring's worth of samples"),
    valued('o', "output", "file", "where to write, or - for standard output (default: perf.data)"),
    flag(
        'z',
        "compression-level",
        Takes::Joined("n"),
        "compress with zstd, at a level from 1 (the default) to 22",
    ),
    flag(' ', "aio", Takes::Joined("n"), "compress and write on another thread"),
    valued(' ', "max-size", "size", "stop when this much has been written"),
    flag(
        ' ',
        "switch-output",
        Takes::Joined("signal,size,time"),
        "start a new file on SIGUSR2, at a size, or at intervals",
    ),
    valued(' ', "switch-max-files", "n", "keep only the newest n of those files"),
    switch(' ', "timestamp-filename", "add the time to the file's name"),
    switch(' ', "timestamp-boundary", "store the times of the first and last sample (the default)"),
    switch('B', "no-buildid", "store neither build ids nor the names of functions"),
    switch('N', "no-buildid-cache", "do not keep the sampled files in ~/.debug"),
    switch(' ', "buildid-all", "keep every mapped file there"),
    switch(' ', "buildid-mmap", "put build ids in the mmap records (the default)"),
    switch('q', "quiet", "print only errors"),
    switch('v', "verbose", "print each event's attr"),
    switch(' ', "dry-run", "check the flags and exit"),
];

pub const ABSENT: &str = "n:no-samples r:realtime affinity all-cgroups aux-sample debuginfod kcore latency \
        mmap-flush namespaces num-thread-synthesize off-cpu-thresh proc-map-timeout \
        setup-filter switch-output-event synth tail-synthesize threads vmlinux";

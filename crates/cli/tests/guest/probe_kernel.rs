//! Probes in the kernel and in modules, and BPF programs as filters.

use ferf_testkit::needs;
use ferf_testkit::needs::{program, sample_module};
use ferf_testkit::output::counts;

use crate::guest;
use crate::probe_programs::{TABLES, TIDY};

/// This command reads three blocks of 777 bytes from a file of 2000.
const READ: &str = "dd if=data of=/dev/null bs=777 count=3 status=none";

#[test]
fn arguments_and_members_come_from_btf() {
    needs!(Guest);
    let out = guest(&[]).out(&format!(
        "{TIDY} head -c 2000 /dev/zero > data; umount /sys/kernel/tracing
         ferf record -q -o x -e 'kprobe:ksys_read count:u' --filter 'count_u == 777' {READ} || true; mount -t tracefs tracefs /sys/kernel/tracing
         ferf script -i x -F event,trace | sed 's/(.*) //' | xargs -L1
         ferf probe -q -a 'vfs_read count file->f_pos file->f_path.dentry->d_name.name:string' -a 'ksys_read%return n=$retval:s64'
         ferf record -q -o x -e probe:vfs_read --filter 'name == \"data\"' -e probe:ksys_read__return {READ}
         perf script -i x -F trace | sed 's/^([^)]*) //' | tail -6; ferf probe -l; ferf probe -V ksys_read"
    ));
    let reads = [(0, 777), (777, 777), (1554, 446)]
        .map(|(at, read)| format!("count=0x309 f_pos={at} name=\"data\"\nn={read}\n"))
        .concat();
    let listed = "  probe:ksys_read__return (on ksys_read%return with n)\n  probe:vfs_read       (on vfs_read with count f_pos name)\n";
    let variables = "Available variables at ksys_read\n\t@<ksys_read+0>\n\t\tchar*\tbuf\n\t\tsize_t\tcount\n\t\tunsigned int\tfd\n";
    assert_eq!(out, format!("{}{reads}{listed}{variables}", "kprobe:ksys_read: count_u=777\n".repeat(3)));
}

#[test]
fn definitions_from_kallsyms_equal_perfs_and_forbidden_places_are_refused() {
    needs!(Guest);
    let guest = guest(&[]);
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        guest.out(&format!("{tool} probe -D 'vfs_rea*' -D 'x=do_exit+5 %di' -D vfs_write%return -D type_show && {tool} probe -m brd -D brd_submit_bio"))
    });
    assert_eq!(ferf, perf);
    guest.fails("ferf probe -a vfs_read -a do_int3", 234, "do_int3 is on the kprobe blacklist");
    guest.fails("ferf probe start_kernel", 254, "start_kernel is outside the kernel's text");
    guest.fails("ferf probe 'vfs_read ret'", 254, "not a parameter of vfs_read(file, buf, count, pos)");
    guest.fails("ferf probe vfs_read+1", 172, "an instruction's first byte");
    let by_address = "ferf probe -D 0x$(grep -w vfs_read /proc/kallsyms | cut -d' ' -f1)%return -D vfs_read%return | cut -c1 | xargs";
    assert_eq!(guest.out(by_address), "r r\n");
    assert!(
        guest
            .out("ferf probe -D 'brd_submit_bio bio->bi_opf'")
            .ends_with(" brd:brd_submit_bio+0 bi_opf=+16(%di):x32\n")
    );
    assert_eq!(guest.out(TABLES), "");
}

#[test]
fn a_compressed_module_takes_probes_by_name_by_path_and_by_pattern() {
    needs!(Guest, Module);
    let module = sample_module().join("ferf_sample.ko.xz");
    let out = guest(&[]).out(&format!(
        "tree=/lib/modules/$(uname -r); cp {} $tree/; echo ferf_sample.ko.xz: > $tree/modules.dep
         trap 'ferf probe -q -d \"*\"; rmmod ferf_sample; rm $tree/ferf_sample.ko.xz $tree/modules.dep' EXIT; set -e
         ferf probe -q -m $tree/ferf_sample.ko.xz 'ferf_step round into->last'
         insmod $tree/ferf_sample.ko.xz
         ferf probe -q -m ferf-sample -a 'fourth=ferf_sample.c;*into->sum+=* round' -a 'ferf_step%return twice=$retval:s64'
         ferf record -q -o x -e 'probe:*' sh -c 'echo 6 > /sys/module/ferf_sample/parameters/rounds'
         ferf script -i x -F trace | sed 's/^([^)]*) //'; ferf probe -l fourth | sed 's/@.* in/ in/'",
        module.display()
    ));
    let round = |round: i32| {
        let fourth = if round % 4 == 0 { format!("round={round}\n") } else { String::new() };
        format!("round={round} last={}\n{fourth}twice={}\n", (round - 1).max(0), 2 * round)
    };
    assert_eq!(
        out,
        (0..6).map(round).collect::<String>()
            + "  probe:fourth         (on ferf_step:4 in ferf_sample with round)\n"
    );
}

#[test]
fn a_bpf_program_passes_exactly_half_and_a_refusal_shows_the_verifiers_log() {
    needs!(Guest, Clang);
    let guest = guest(&["counted.c"]);
    let sections = [
        "kprobe/do_getpgid",
        "func=do_getpgid",
        "tracepoint/syscalls/sys_enter_getpgid",
        "uprobe//lib/x86_64-linux-gnu/libc.so.6:getpgid",
    ];
    let compile = |section: &str, more: &str| {
        guest.host().ok(&format!(
            "clang -O2 -g -target bpf -c {} '-DSECTION=\"{section}\"' {more}",
            program("halve.c")
        ))
    };
    for (index, section) in sections.iter().enumerate() {
        compile(section, &format!("-o {index}.o"));
    }
    compile(sections[0], "-DWRONG -o wrong.o");
    compile("xdp", "-o xdp.o");
    for (index, section) in sections.iter().enumerate() {
        let log = guest.ok(&format!("ferf stat -x';' -e ./{index}.o ./counted call 1000")).err;
        assert_eq!(counts(&log).iter().map(|row| row[0]).collect::<Vec<_>>(), ["500"], "{section}");
    }
    assert!(guest.ok("ferf record -o x -e 1.o ./counted call 1000").err.contains("(500 samples)"));
    assert_eq!(guest.out("ferf evlist -i x | grep -v '^#'"), "perf_bpf_probe:func\n");
    guest.fails("ferf stat -e wrong.o true", 129, "invalid mem access 'map_value_or_null'");
    guest.fails("ferf stat -e xdp.o true", 129, "names no probe and no tracepoint");
    guest.fails("cp counted not.o; ferf stat -e not.o true", 129, "is not a BPF object");
    guest.fails("ferf stat -e halve.c true", 129, "ferf does not compile BPF");
    assert_eq!(guest.out(TABLES), "");
}

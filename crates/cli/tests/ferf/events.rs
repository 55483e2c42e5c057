//! The event language, beside perf on modelled machines. Tracepoints are in the guest's tests.

use ferf_testkit::output::{attrs, bare_attrs, counts};
use ferf_testkit::{Scratch, needs};

use crate::stat_simulated::UNLISTED;
use crate::{PERF_RECORD, scratch, with_machines};

const EVERYWHERE: &str = "cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions \
    branch-misses idle-cycles-frontend stalled-cycles-backend ref-cycles cpu-clock task-clock faults page-faults cs \
    context-switches migrations minor-faults major-faults alignment-faults emulation-faults cgroup-switches dummy \
    L1-dcache-loads L1-dcache-load-misses L1-icache-load-misses LLC-stores LLC-prefetch-misses dTLB-store-misses \
    iTLB-loads branch-loads node-load-misses L1-dcache l1d-miss Data-TLB-write-miss L2-store-miss bpu-read-refs \
    r1a8 r5301b1:u r1a/config1=3/ cycles:u cycles:k cycles:h cycles:uk cycles:G cycles:H cycles:GH cycles:I cycles:p \
    cycles:pp cycles:ppp cycles:P cycles:S cycles:D cycles:e cycles:kpp cycles:uID cycles/period=100/ \
    cycles/config1=5/u cs/name=switches/k {cycles,instructions} {cycles,instructions}:u {cycles:k,branches}:u \
    {cycles,cs}:D {cycles,cs}:G {cycles,branches}:W named{cycles,faults}:e {cycles:p,branches}:p \
    mem:0x1000 mem:4096:w mem:0x1000:rw mem:0x1000:x mem:0x1000/8:w mem:0x1000/1 mem:0x1000/2:r:u mem:0x1000:k \
    software/config=3/ software/config=2,config1=7,config2=9/u";

const MODELLED: [(&str, &str); 4] = [
    (
        "intel",
        "cpu/event=0x3c/ cpu/event=0xc4,umask=0x20/pp cpu/event=0xe,umask=1,inv,cmask=1,edge=0/k cpu/r1a8/ cpu/cpu-cycles/ \
         cpu/event=cpu-cycles/ cpu/cycles-t/ cpu/mem-loads/ cpu/mem-stores,name=stores/u cpu/config=0x1234,config1=5/ \
         cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc000491/ cpu/event=60,any,percore/ cpu// mem-loads mem-stores:u \
         topdown-total-slots power/energy-pkg/ power/event=3/ cstate_core/c6-residency/ uncore_imc_1/cas_count_read/ \
         uncore_imc/cas_count_write/ imc/event=1,umask=2/ cas_count_read uncore_imc_free_running/data_read/ \
         intel_cqm/llc_occupancy/",
    ),
    (
        "amd",
        "cpu/event=0x28f,umask=3/ cpu/event=0xfff/ amd_l3/event=4,umask=0xff,coreid=5,enallcores/ amd_df/event=0x3fff/ \
         ibs_op/cnt_ctl=1/ ibs_op//",
    ),
    (
        "hybrid",
        "cycles instructions:u LLC-loads mem-stores slots cpu_core/cycles/ cpu_atom/instructions/u cpu_atom/event=0xc4/ cpu_core/r1a/",
    ),
    (
        "arm",
        "cycles armv8_pmuv3_0/cpu_cycles/ armv8_pmuv3_0/event=0x11,long/u l2d_cache_refill arm_cmn/hnf_cache_miss/ \
         arm_cmn_0/hnf_cache_miss,bynodeid,nodeid=0x44/ arm_cmn_0/watchpoint_up,wp_val=1,wp_mask=0xffffffffffffffff/",
    ),
];

/// perf prints an attr for each CPU, and takes PMUs in the order of their directory.
#[track_caller]
fn same_attrs(scratch: &Scratch, machine: &str, event: &str) {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        let mut attrs = bare_attrs(
            &scratch.ok(&format!("{UNLISTED} on {machine} {tool} stat -vv -C 0-3 -e '{event}' true")).err,
        );
        attrs.sort();
        attrs.dedup();
        attrs
    });
    assert!(!ferf.is_empty());
    assert_eq!(ferf, perf, "{event} on {machine}");
}

#[test]
fn the_attrs_for_a_command_equal_perfs() {
    needs!(Perf);
    let (scratch, events) = (with_machines(), EVERYWHERE.split_whitespace().collect::<Vec<_>>());
    let flags: String = events.iter().map(|event| format!(" -e '{event}'")).collect();
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| bare_attrs(&scratch.ok(&format!("{UNLISTED} on intel {tool} stat -vv{flags} true")).err));
    let names: Vec<_> =
        events.iter().flat_map(|event| vec![event; 1 + usize::from(event.contains('{'))]).collect();
    assert_eq!((ferf.len(), perf.len()), (names.len(), names.len()));
    for ((ferf, perf), name) in ferf.iter().zip(&perf).zip(names) {
        assert_eq!(ferf, perf, "{name}");
    }
}

#[test]
fn the_attrs_from_sysfs_equal_perfs_on_four_kinds_of_machine() {
    needs!(Perf);
    let scratch = with_machines();
    for (machine, events) in MODELLED {
        events.split_whitespace().for_each(|event| same_attrs(&scratch, machine, event));
    }
}

#[test]
fn a_typed_term_replaces_the_aliass_where_perf_mixes_their_bits() {
    let log = with_machines().ok("on intel ferf stat -vv -e cpu/mem-loads,ldlat=30/ true").err;
    assert!(attrs(&log)[0].ends_with("{ bp_addr, config1 } 0x1e"), "{log}");
}

#[test]
fn a_group_becomes_one_for_each_core_type() {
    let log = with_machines().ok("on hybrid ferf stat -vv -x';' -e '{cycles,cs,instructions}' true").err;
    let leaders: Vec<bool> = attrs(&log).iter().map(|attr| attr.contains("disabled 1")).collect();
    let names: Vec<_> = counts(&log).into_iter().filter_map(|fields| fields.get(2).copied()).collect();
    assert_eq!(
        names,
        ["cpu_atom/cycles/", "cpu_atom/instructions/", "cpu_core/cycles/", "cpu_core/instructions/", "cs"]
    );
    assert_eq!(leaders, [true, false, true, false, true]);
}

#[test]
fn a_group_becomes_one_for_each_uncore_instance() {
    let log =
        with_machines().ok("on intel ferf stat -vv -e '{imc/cas_count_read/,imc/cas_count_write/}' true").err;
    let attrs = attrs(&log);
    let leaders: Vec<_> = attrs.iter().map(|attr| (&attr[..7], attr.contains("disabled 1"))).collect();
    assert_eq!(leaders, [("type 13", true), ("type 13", false), ("type 14", true), ("type 14", false)]);
}

#[test]
fn an_older_arm_kernel_gets_each_clusters_own_code() {
    let log = with_machines().ok("PMU_OLD=1 on big-little ferf stat -vv -M insn_per_cycle true").err;
    let codes: Vec<_> =
        bare_attrs(&log).iter().map(|attr| attr.split(" sample_type").next().unwrap().to_owned()).collect();
    assert_eq!(codes, ["type 8 config 0x8", "type 8 config 0x11", "type 9 config 0x8", "type 9 config 0x11"]);
    assert_eq!(log.matches(" 0.5 instructions  insn_per_cycle").count(), 2, "{log}");
}

#[test]
fn a_mistake_has_a_caret_and_the_nearest_name() {
    let scratch = with_machines();
    for (machine, event, under, words) in [
        ("intel", "cs,cpu/evnet=1/", "evnet", "`event`"),
        ("intel", "cpu/mem-laods/", "mem-laods", "`mem-loads`"),
        ("intel", "cas_cuont_read", "cas_", "`cas_count_read`"),
        ("intel", "powr/energy-pkg/", "powr", "`power`"),
        ("intel", "cpu/umask=0x100/", "0x100", "0 to 255"),
        ("intel", "cpu/event/", "event", "a value"),
        ("intel", "cpu/event=1,freq=9/", "freq", "`stat`"),
        ("intel", "duration_tme", "dur", "`duration_time`"),
        ("intel", "tool/num_cpus/", "num_cpus", "does not have yet"),
        ("arm", "arm_cmn/watchpoint_up,wp_val=1/", "watch", "`wp_mask`"),
    ] {
        let ran = scratch.run(&format!("on {machine} ferf stat -e '{event}' true"));
        let [_, text, caret] = ran.err.lines().collect::<Vec<_>>()[..] else { panic!("{}", ran.err) };
        assert!(text[caret.find('\\').unwrap()..].starts_with(under) && caret.contains(words), "{}", ran.err);
        assert_eq!(ran.status.code(), Some(129));
    }
    scratch.fails(
        "on hybrid ferf stat -C 0 -e cpu_atom/cycles/ true",
        129,
        "cannot be counted on any of these CPUs",
    );
    scratch.fails("ferf stat -e cs --filter 'pid > 1' true", 129, "`cs` is not one");
    scratch.fails("ferf record -e user_time true", 129, "only `stat`");
}

#[test]
fn terms_shape_a_recorded_event_as_in_perf() {
    needs!(Perf, Root);
    let scratch = scratch();
    for flags in [
        "-e cs/period=7,time=0/,faults/freq=5,max-stack=3/",
        "-g -e cs/call-graph=no/,faults/name=f,no-inherit/",
        "-c 5 -e cs,faults/freq=30,call-graph=fp/u",
        "-e mem:0x1000:w",
        "-R -e software/config=3/",
    ] {
        let [ferf, perf] = ["ferf record -q --no-bpf-event --no-clockid", PERF_RECORD].map(|tool| {
            scratch.out(&format!(
                "{tool} -B -N -o x {flags} true && perf evlist -v -i x | sed 's/size: [0-9]*//'"
            ))
        });
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn list_shows_what_the_machine_can_open() {
    let scratch = with_machines();
    let hardware = scratch.out("on intel ferf list hw");
    assert!(hardware.starts_with("\nlegacy hardware:\n  branch-instructions\n       ["), "{hardware}");
    assert!(hardware.contains("\n  cycles\n") && !hardware.contains("bus-cycles"));
    assert_eq!(scratch.out("on intel ferf list --raw-dump cas_count_read"), "uncore_imc/cas_count_read/ ");
    assert_eq!(
        scratch.out("on intel ferf list -v --raw-dump ' CAS_*_read'"),
        "uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/ "
    );
    assert!(
        scratch
            .out("on intel ferf list --details pmu")
            .contains("[Kernel PMU event]\n        power/event=0x02/\n")
    );
    let listed: serde_json::Value =
        serde_json::from_str(&scratch.out("on intel ferf list --json energy-ram insn")).unwrap();
    assert_eq!(
        (&listed[0]["ScaleUnit"], &listed[1]["MetricName"]),
        (&"6.103515625e-5Joules".into(), &"insn_per_cycle".into())
    );
    for machine in ["intel", "hybrid", "big-little"] {
        let all = format!("on {machine} ferf list --raw-dump hw sw cache pmu | xargs | tr ' ' ,");
        let log = scratch.ok(&format!("on {machine} ferf stat -x';' -e $({all}) true")).err;
        assert!(counts(&log).len() > 60 && !log.contains("<not"), "{log}");
    }
}

#[test]
fn a_hybrid_machine_is_sampled_on_each_cpu_once() {
    needs!(Events);
    let scratch = crate::with_counted();
    let cpus: Vec<String> =
        scratch.out("taskset -cp $$ | sed 's/.*: //'").trim().split([',', '-']).map(str::to_owned).collect();
    let (first, last) = (&cpus[0], &cpus[cpus.len() - 1]);
    // Two core types of one CPU each, whose PMUs are really the software one.
    scratch.model("hybrid");
    scratch.ok(&format!(
        "cd hybrid/sys/devices; echo 1 | tee cpu_*/type; echo {first} > cpu_core/cpus; echo {last} > cpu_atom/cpus
         echo {first},{last} > system/cpu/online; echo config=2 | tee cpu_core/events/misses > cpu_atom/events/misses"
    ));
    let work = format!("taskset -c {first} ./counted fault 1000; taskset -c {last} ./counted fault 3000");
    scratch.ok(&format!("SYSFS_PATH=hybrid/sys ferf record -o x -m 256 -c 1 -e misses:u sh -c '{work}'"));
    let faults =
        scratch.out("ferf script -i x -F event,ip,sym | awk '$3 == \"main\" { print $1 }' | uniq -c | xargs");
    assert_eq!(faults, "1000 cpu_core/misses/u: 3000 cpu_atom/misses/u:\n");
}

#[test]
fn list_can_be_limited_to_a_pmu_and_written_to_a_file() {
    let scratch = with_machines();
    let names = |flags: &str| scratch.out(&format!("on intel ferf list --raw-dump {flags}"));
    assert_eq!(names("--unit msr"), "msr/aperf/ msr/smi/ msr/tsc/ ");
    assert_eq!(names("--unit 'cstate_c*' c7"), "cstate_core/c7-residency/ ");
    assert_eq!(names("--unit uncore_imc_1 read"), "uncore_imc/cas_count_read/ ");
    assert!(names("--unit msr metric").is_empty() && names("--unit cpu metric").contains("insn_per_cycle"));
    scratch.fails("on intel ferf list --unit nonesuch pmu", 0, "--unit matches no PMU");
    assert_eq!(scratch.out("on intel ferf list -j -o events pmu"), "");
    assert_eq!(scratch.out("cat events"), scratch.out("on intel ferf list -j pmu"));
    scratch.fails("on intel ferf list -o no/events pmu", 255, "no/events");
    assert_eq!(scratch.ok("on intel ferf list hw").err, "");
    scratch.fails("on intel ferf list --debug hw", 0, "cpu/bus-cycles/ is left out: the kernel refuses it");
}

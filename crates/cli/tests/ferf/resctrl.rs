//! Cache occupancy and memory bandwidth, on a modelled resctrl. A workload plays the CPU, and writes the counts.

use ferf_testkit::output::{counts, diagnoses};
use ferf_testkit::{Scratch, until};

use crate::scratch;

const ALL: &str = "-e resctrl/llc_occupancy/,resctrl/mbm_total_bytes/,MBM_local_bytes";

/// `on COMMAND` runs a command on a machine with two caches, a control group `gold`, and a monitoring group of
/// someone else's. `put FILE A B` gives ferf's groups a value in each cache.
fn machine() -> Scratch {
    let scratch = scratch();
    scratch.compile("resctrl.c", "-shared -fPIC");
    scratch.model("amd");
    scratch.ok(r#"mkdir -p amd/sys/fs/resctrl/info/L3_MON removed; ln -s amd/sys/fs/resctrl root
        printf '%s\n' llc_occupancy mbm_total_bytes mbm_local_bytes > root/info/L3_MON/mon_features
        for group in root root/gold root/mon_groups/ferf_theirs spare/{0..7}; do
            mkdir -p $group/mon_data/mon_L3_0{0,1}; : > $group/tasks
            echo 1000 | tee $group/mon_data/mon_L3_0{0,1}/{llc_occupancy,mbm_total_bytes,mbm_local_bytes}
        done
        mkdir root/gold/mon_groups
        echo 'export SYSFS_PATH=$HOME/amd/sys LD_PRELOAD=$HOME/resctrl; exec "$@"' > bin/on
        echo 'for data in $(find root/ -path "*/ferf_[0-9]*/mon_data"); do
            echo $2 > new; mv new $data/mon_L3_00/$1; echo $3 > new; mv new $data/mon_L3_01/$1; done' > bin/put
        chmod +x bin/on bin/put"#);
    scratch
}

fn groups(scratch: &Scratch) -> String {
    scratch.out("find root/ -path '*/mon_groups/*' -prune -print | sed 's/_[0-9_]*$//' | sort")
}

const THEIRS: &str = "root/mon_groups/ferf_theirs\n";

#[test]
fn a_workload_is_in_a_group_of_its_own_whose_caches_are_added_up() {
    let scratch = machine();
    let work = "echo $$ > pid; cp root/mon_groups/ferf_[0-9]*/tasks seen
        put llc_occupancy 4096 64; put mbm_total_bytes 6000 1500; put mbm_local_bytes 1000 1200";
    let log = scratch.ok(&format!("on ferf stat -x';' {ALL} -- sh -c '{work}'")).err;
    let rows = counts(&log);
    let values: Vec<_> = rows.iter().map(|row| (row[0], row[1], row[4], row[6])).collect();
    let traffic = |bytes| (bytes, "Bytes", "100.00", "MB/sec");
    assert_eq!(values, [("4160", "Bytes", "100.00", ""), traffic("5500"), traffic("200")]);
    assert_eq!((scratch.out("cat seen"), groups(&scratch)), (scratch.out("cat pid"), THEIRS.to_owned()));
    let json = scratch.ok("on ferf stat -j -e mbm_total_bytes put mbm_total_bytes 1000 900001000").err;
    let row: serde_json::Value = serde_json::from_str(json.trim()).unwrap();
    let rate = 900.0 / (row["event-runtime"].as_f64().unwrap() / 1e9);
    assert!(
        (row["metric-value"].as_str().unwrap().parse::<f64>().unwrap() / rate - 1.0).abs() < 1e-3,
        "{json}"
    );
    scratch.ok("on ferf stat record -o kept -e llc_occupancy put llc_occupancy 7 70");
    assert!(scratch.ok("ferf stat report -x';' -i kept").err.starts_with("77;Bytes;llc_occupancy"));
}

#[test]
fn intervals_show_the_level_of_occupancy_and_the_growth_of_traffic() {
    let scratch = machine();
    let [first, second] = ["300", "20"].map(|value| until(&format!("grep ';{value};Bytes;.*total' log")));
    let work = format!(
        "put llc_occupancy 5 6; put mbm_total_bytes 1300 1000; {first}; put mbm_total_bytes 1300 1020; {second}"
    );
    std::fs::write(scratch.path("work"), work).unwrap();
    let log = scratch.out(&format!("on ferf stat -x';' -I 10 -o log {ALL} bash work; grep Bytes log"));
    let of = |name: &str| -> Vec<u64> {
        log.lines()
            .filter(|row| row.contains(name))
            .map(|row| row.split(';').nth(1).unwrap().parse().unwrap())
            .collect()
    };
    assert_eq!((of("occupancy").last(), of("total").iter().sum::<u64>()), (Some(&11), 320));
}

#[test]
fn running_tasks_keep_their_control_group_and_are_never_taken_from_another() {
    let scratch = machine();
    let mut children = [0, 1].map(|_| scratch.start("sh -c 'echo; read _'"));
    let [plain, gold] = children.each_ref().map(std::process::Child::id);
    let line = format!(
        "on ferf stat -x';' -e llc_occupancy -p {plain},{gold} -- bash -c 'cat root/{{,gold/}}mon_groups/ferf_[0-9]*/tasks'"
    );
    let ran = scratch.ok(&format!("echo {gold} > root/gold/tasks; {line}"));
    assert!(ran.out == format!("{plain}\n{gold}\n") && ran.err.starts_with("4000;"), "{ran:?}");
    scratch.fails(
        &format!("echo {plain} > root/mon_groups/ferf_theirs/tasks; {line}"),
        255,
        "ferf_theirs, and can be in only one",
    );
    assert_eq!((groups(&scratch), scratch.out("ls removed | wc -l")), (THEIRS.to_owned(), "2\n".to_owned()));
    // The root and `gold` are the whole machine.
    assert!(scratch.ok("on ferf stat -x';' -a -e llc_occupancy true").err.starts_with("4000;"));
    children.iter_mut().for_each(|child| _ = child.wait().unwrap());
}

#[test]
fn the_next_run_removes_only_the_group_of_a_killed_one() {
    let scratch = machine();
    let start = || scratch.start("on ferf stat -e llc_occupancy -- sh -c 'echo; read _' 2> /dev/null");
    let (mut killed, mut living) = (start(), start());
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(groups(&scratch), "root/mon_groups/ferf\n".repeat(2) + THEIRS);
    scratch.ok("on ferf stat -e task-clock true");
    assert!(scratch.out("ls removed").starts_with(&format!("ferf_{}_", killed.id())));
    assert_eq!(groups(&scratch), "root/mon_groups/ferf\n".to_owned() + THEIRS);
    scratch.ok(&format!("kill -TERM {}", living.id()));
    living.wait().unwrap();
    assert_eq!(groups(&scratch), THEIRS);
}

#[test]
fn a_count_that_was_lost_is_not_shown() {
    let scratch = machine();
    for (value, words) in [("Unavailable", "gave `Unavailable`"), ("5", "went backwards")] {
        let log =
            scratch.ok(&format!("on ferf stat -e mbm_total_bytes put mbm_total_bytes 9000 {value}")).err;
        assert!(log.contains("<not supported>") && log.contains(words), "{log}");
    }
}

#[test]
fn what_cannot_be_counted_is_explained() {
    let scratch = machine();
    let listed = "on ferf list --raw-dump resctrl";
    assert_eq!(
        scratch.out(listed),
        "resctrl/llc_occupancy/ resctrl/mbm_local_bytes/ resctrl/mbm_total_bytes/ "
    );
    for (flags, words) in [
        ("stat -e resctrl/llc_ocupancy/", "`llc_occupancy`"),
        ("stat -e resctrl/llc_occupancy/u", "no modifiers"),
        ("stat -e llc_occupancy -C 0", "leave out -C"),
        ("stat -e llc_occupancy -i", "leave out -i"),
        ("stat -e llc_occupancy -p $$ --per-thread", "--per-*"),
        ("record -o o -e llc_occupancy", "no samples"),
    ] {
        scratch.fails(&format!("on ferf {flags} true"), 129, words);
    }
    scratch.fails("rm -r spare; on ferf stat -e llc_occupancy true", 255, "num_rmids");
    for (change, code, words) in [
        ("rm -r root/info/L3_MON", "no-cache-monitoring", "no info/L3_MON"),
        ("rm -r root/*", "resctrl-unmounted", "mount -t resctrl"),
        ("rm -r amd/sys/fs", "", "resctrl"),
    ] {
        let found = diagnoses(&scratch.out(&format!("{change}; on ferf doctor --json")));
        assert!(
            found.iter().any(|found| found.starts_with(&format!("cache_monitoring: {code}"))),
            "{found:?}"
        );
        scratch.fails("on ferf stat -e llc_occupancy true", 129, words);
        assert_eq!(scratch.out(listed), "");
    }
}

//! Several recordings at once.

use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{count, json_rows, samples_of, scratch, with_calls};

/// Two hosts use one pid for different programs. `west` booted two seconds after `east`, so their samples alternate.
pub fn with_hosts(referenced: bool) -> Scratch {
    let scratch = scratch();
    for (host, booted, program, times) in
        [("east", 1000, "db", [2_000_100, 2_000_300]), ("west", 1002, "web", [200, 400])]
    {
        let mut file = Fabricator::on_host(&scratch.path(host), host, referenced.then_some(booted));
        file.comm(1, 10, program);
        file.mmap(2, 10, 0x10000, &format!("/absent/{program}"));
        times.iter().for_each(|&time| file.sample(time, 10, 0, booted, &[0x10010]));
        file.finish();
    }
    scratch
}

fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn script_merges_hosts_by_the_wall_clock() {
    let scratch = with_hosts(true);
    let script = |flags| words(&scratch.out(&format!("TZ=UTC ferf script -i west east {flags}")));
    assert_eq!(
        script("-F host,comm,time"),
        ["east db 1002.000100:", "west web 1002.000200:", "east db 1002.000300:", "west web 1002.000400:"]
    );
    assert_eq!(script("-F time --reltime"), ["0.000000:", "0.000100:", "0.000200:", "0.000300:"]);
    assert_eq!(script("-F time --deltatime"), ["0.000000:", "0.000100:", "0.000100:", "0.000100:"]);
    assert_eq!(script("-F tod")[1], "1970-01-01 00:16:42.000200");
    assert_eq!(script("-F host --time 1002.00015,1002.00035"), ["west", "east"]);
    assert_eq!(script("-F host --time 50%/2"), ["east", "west"]);
    assert!(!scratch.ok("ferf script -i west east").err.contains("wall-clock"));
}

#[test]
fn hosts_without_a_reference_keep_their_clocks_and_that_is_said() {
    let scratch = with_hosts(false);
    let ran = scratch.ok("ferf script -i east west -F host");
    assert_eq!(words(&ran.out), ["west", "west", "east", "east"]);
    assert!(ran.err.contains("east has no wall-clock reference"), "{}", ran.err);
    assert!(!scratch.ok("ferf report -i east west").err.contains("wall-clock"));
    assert!(scratch.ok("ferf report -i east west -s time").err.contains("wall-clock"));
}

#[test]
fn report_keeps_each_hosts_tasks_apart() {
    let scratch = with_hosts(true);
    let rows = |flags| words(&scratch.out(&format!("ferf report -q -g none --no-children {flags}")));
    assert_eq!(rows("-i east west -F period,host,pid")[..2], ["2004 west 10:web", "2000 east 10:db"]);
    assert_eq!(rows("-i east west -F period,cpu")[0], "4004 000");
    assert_eq!(rows("-i east -F sample,host")[0], "2 east");
    assert_eq!(rows("-i east west -i east -F sample")[0], "2");
    assert_eq!(samples_of(&json_rows(&scratch, "-i east west -s host"), "host", "west"), 2);
    let err = scratch.ok("ferf report -i east west").err;
    assert!(err.contains("in east: ") && err.contains("in west: "), "{err}");
    scratch.fails("ferf report -i east ./east", 129, "would count twice");
    scratch.fails("ferf report -i east north", 255, "failed to open north");
}

#[test]
fn functions_of_two_builds_and_forms_add_up() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("mkdir old; mv calls old/");
    scratch.compile("calls.c", "-g -fstack-protector-all");
    let record = "ferf record -q -g -k 1";
    scratch.ok(&format!(
        "{record} -e cpu-clock:u -o a old/calls tree 50; {record} -e faults:u,cpu-clock:u -z -o b ./calls tree 50
         {record} -e cpu-clock:u -o - ./calls tree 50 > c"
    ));
    let leaf = |flags: &str| {
        let report: serde_json::Value =
            serde_json::from_str(&scratch.out(&format!("ferf report --json {flags}"))).unwrap();
        let rows =
            report["tables"].as_array().unwrap().iter().flat_map(|table| table["rows"].as_array().unwrap());
        let leaves: Vec<_> = rows.filter(|row| row["symbol"] == "leaf").cloned().collect();
        (leaves.len(), samples_of(&leaves, "symbol", "leaf"))
    };
    let each = ["a", "b", "c"].map(|file| leaf(&format!("-i {file}")));
    let sum = each.iter().map(|(_, samples)| samples).sum();
    assert!(sum > 20);
    assert_eq!(leaf("-i a b - < c"), (each[1].0, sum));
    assert_eq!(
        count(&scratch, "ferf", "a b c"),
        ["a", "b", "c"].map(|file| count(&scratch, "ferf", file)).iter().sum::<usize>()
    );
    assert!(scratch.out("ferf report -i a b c -s srcline").contains("calls.c:"));

    let folded = |files| scratch.out(&format!("ferf flame -e cpu-clock --folded -o - -i {files}"));
    let total = |files| {
        folded(files)
            .lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum::<u64>()
    };
    assert_eq!(total("a b c"), total("a") + total("b") + total("c"));
}

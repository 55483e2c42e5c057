//! Every event and metric in the tables of Linux 7.3, on each modelled machine. `.ci/tables` fetches those.

use std::collections::{BTreeMap, BTreeSet};

use ferf_testkit::needs::kernel_tables;
use ferf_testkit::{Scratch, needs};
use serde_json::Value;

use crate::with_machines;

/// Returns the names in a CPU's directory: those of the events by their unit, and those of the metrics.
fn names(directory: &str) -> (BTreeMap<String, BTreeSet<String>>, BTreeSet<String>) {
    let entries = |directory: &str| -> Vec<Value> {
        let files = kernel_tables()
            .join("pmu-events/arch")
            .join(directory)
            .read_dir()
            .unwrap()
            .map(|file| file.unwrap().path());
        let texts = files
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .map(|path| std::fs::read(path).unwrap());
        texts
            .flat_map(|text| {
                serde_json::from_slice::<Value>(&text).unwrap().as_array().cloned().unwrap_or_default()
            })
            .collect()
    };
    let standard = entries(directory.split('/').next().unwrap());
    let (mut events, mut metrics) = (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::new());
    for entry in entries(directory) {
        let text = |key: &str| entry[key].as_str().map(str::to_lowercase);
        let is_metric = |name: &String| standard.iter().any(|base| base["MetricName"] == **name);
        match (
            text("EventName").or(text("ArchStdEvent").filter(|name| !is_metric(name))),
            text("MetricName").or(text("ArchStdEvent")),
        ) {
            (Some(event), _) => _ = events.entry(text("Unit").unwrap_or_default()).or_default().insert(event),
            (None, metric) => metrics.extend(metric),
        }
    }
    (events, metrics)
}

/// Counts each of `names` that `list` shows, and returns the others.
fn count_listed<'a>(
    scratch: &Scratch,
    ferf: &str,
    listed: &str,
    flag: &str,
    names: &[&'a String],
) -> Vec<&'a String> {
    let listed = scratch.out(&format!("{ferf} list --raw-dump --deprecated {listed}")).to_lowercase();
    let listed: BTreeSet<&str> =
        listed.split(' ').map(|name| name.split('/').nth(1).unwrap_or(name)).collect();
    let (present, absent): (Vec<&String>, Vec<&String>) =
        names.iter().partition(|name| listed.contains(name.as_str()));
    for chunk in present.chunks(if flag == "-M" { 40 } else { 500 }) {
        let list = chunk.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(",");
        let log = scratch.ok(&format!("{ferf} stat -a -x';' {flag} {list} true")).err;
        let refused: Vec<&str> = log.lines().filter(|row| row.contains("<not")).collect();
        assert!(refused.is_empty() && log.lines().count() >= chunk.len(), "{refused:#?}");
    }
    absent
}

/// `lacking` are words of the only reasons for which something may be refused: what the kernel or the table does not have.
fn all_are_counted(model: &str, id: &str, directory: &str, lacking: &[&str]) {
    needs!(KernelTables);
    let scratch = with_machines();
    if !scratch.path(model).exists() {
        scratch.model(model);
    }
    let ferf = format!("PERF_CPUID={id} PMU_COUNTERS=20 on {model} ferf");
    scratch.ok(&format!("{ferf} tables install --from {}", kernel_tables().join("pmu-events").display()));
    let (events, metrics) = names(directory);
    let all: Vec<&String> = events.values().flatten().collect();
    let absent = count_listed(&scratch, &ferf, "pmu", "-e", &all);
    // A unit that is absent as a whole has one reason for all its events.
    let samples = events.values().flat_map(|names| {
        let own: Vec<&String> = names.iter().filter(|name| absent.contains(name)).collect();
        let tried = if own.len() == names.len() { 1 } else { own.len() };
        own.into_iter().take(tried)
    });
    let refused_metrics = count_listed(&scratch, &ferf, "metric", "-M", &metrics.iter().collect::<Vec<_>>());
    let lines = samples
        .map(|name| format!("-e {name}"))
        .chain(refused_metrics.iter().map(|name| format!("-M {name}")));
    let reasons = lines.map(|flags| scratch.run(&format!("{ferf} stat -a {flags} true")).err);
    let unexplained: Vec<String> =
        reasons.filter(|reason| !lacking.iter().any(|words| reason.contains(words))).collect();
    assert!(!all.is_empty() && unexplained.is_empty(), "{}", unexplained.concat());
    println!(
        "{model}: {} of {} events, {} of {} metrics",
        all.len() - absent.len(),
        all.len(),
        metrics.len() - refused_metrics.len(),
        metrics.len()
    );
}

macro_rules! machines {
    ($($name:ident: $model:literal $id:literal $directory:literal $lacking:expr;)*) => {$(
        #[test]
        #[ignore = "slow"]
        fn $name() {
            all_are_counted($model, $id, $directory, &$lacking);
        }
    )*};
}

machines! {
    ice_lake: "icelake" "GenuineIntel-6-6A-6" "x86/icelakex" [];
    sapphire_rapids: "sapphire" "GenuineIntel-6-8F-8" "x86/sapphirerapids" ["no `uncore_m2hbm`", "no `uncore_mchbm`", "no `uncore_ubox`"];
    granite_rapids: "granite" "GenuineIntel-6-AD-1" "x86/graniterapids" ["no `uncore_chacms`", "no `uncore_mdf`", "lacks the retirement latency of `MEM_INST_RETIRED.STLB_MISS_"];
    alder_lake: "alder" "GenuineIntel-6-97-2" "x86/alderlake" [];
    skylake_server: "intel" "GenuineIntel-6-55-4" "x86/skylakex" [];
    skylake_laptop: "skylake" "GenuineIntel-6-5E-3" "x86/skylake" [];
    zen_3: "amd" "AuthenticAMD-25-1-1" "x86/amdzen3" [];
    zen_4: "zen4" "AuthenticAMD-25-11-1" "x86/amdzen4" [];
    neoverse_n1: "arm" "0x00000000413fd0c1" "arm64/arm/neoverse-n1" [];
    neoverse_v1: "neoverse" "0x00000000411fd401" "arm64/arm/neoverse-v1" [];
    neoverse_v2: "neoverse" "0x00000000410fd4f1" "arm64/arm/neoverse-n2-v2" [];
    cortex_a53: "big-little" "0x00000000410fd034" "arm64/arm/cortex-a53" [];
}

//! `config`, and the settings that other subcommands honour.

use ferf_testkit::{Scratch, needs};

use crate::{PERF_RECORD, same_output, scratch, with_calls};

fn write(scratch: &Scratch, text: &str) {
    std::fs::write(scratch.path(".perfconfig"), text).unwrap();
}

fn only(scratch: &Scratch, settings: &str) {
    scratch.ok(&format!("rm -f .perfconfig; ferf config {settings}"));
}

#[test]
fn each_tool_reads_what_the_other_wrote() {
    needs!(Perf);
    let scratch = scratch();
    write(
        &scratch,
        "\u{feff}# mine\r\n[Report]\r\n\tsort_order = \"a ; b\"  c   d ; why\r\n[x]\r\nempty=\r\n[report] long = 1\\\r\n2\r\n",
    );
    for line in ["config", "config -l", "config --user x.empty no.such report.long"] {
        same_output(&scratch, line);
    }
    scratch.ok(r#"ferf config 'x.odd= a#b  "c" \ ' new.sub.key=1=2 X.Empty=no"#);
    same_output(&scratch, "config");
    assert_eq!(scratch.out("perf config x.odd x.empty"), "x.odd= a#b  \"c\" \\ \nx.empty=no\n");
    scratch.ok("rm .perfconfig; perf config a.b=1 c.d=2 a.e=3");
    same_output(&scratch, "config");
    for word in ["a", ".b=1", "a.b="] {
        let perf = scratch.run(&format!("perf config {word}"));
        scratch.fails(&format!("ferf config {word}"), perf.status.code().unwrap(), perf.err.trim());
    }
}

#[test]
fn setting_a_key_keeps_the_rest_of_the_file_its_mode_and_its_link() {
    let scratch = scratch();
    let text = "; mine\n[a]\n  b = 1 # why\n  ?!\n\n[c]\n";
    write(&scratch, text);
    scratch.ok("mv .perfconfig real; chmod 640 real; ln -s real .perfconfig");
    assert!(scratch.ok("ferf config a.b=2").err.contains("bad config file line 4 in /"));
    assert_eq!(scratch.out("cat real; stat -c %a real"), text.replace("b = 1", "b = 2") + "640\n");
    scratch.fails("ferf config a.b=3 'a.b c=4'", 255, "only letters");
    scratch.ok("for key in {k..v}; do ferf config c.$key=1 & done; wait");
    assert_eq!(scratch.out("ferf config a.b; ferf config | wc -l"), "a.b=2\n13\n");
    scratch.fails("iconv -t UTF-16 real > wide; PERF_CONFIG=wide ferf config a.b=3", 255, "UTF-8");
    scratch.fails("mkfifo fifo; PERF_CONFIG=fifo ferf config a.b=3", 255, "not a plain text file");
    scratch.fails("ferf config --user --system", 255, "only one");
}

#[test]
fn the_environment_and_the_flags_choose_the_files() {
    needs!(Perf, Root);
    let scratch = scratch();
    scratch.ok("ferf config a.user=1 a.both=user; PERF_CONFIG=named ferf config a.named=1");
    for tool in ["ferf", "perf"] {
        // `/etc` is a private one.
        let listed = scratch.out(&format!(
            "unshare -m bash -ec 'tool=$(realpath $(command -v {tool})); mount -t tmpfs none /etc; unset PERF_CONFIG_NOSYSTEM
             ferf config --system a.both=system a.system=1
             for set in A=1 PERF_CONFIG_NOSYSTEM=1 PERF_CONFIG_NOGLOBAL=yes PERF_CONFIG=named PERF_CONFIG=/dev/null; do
                 echo $(env $set $tool config)
             done
             echo $($tool config --system); echo $(PERF_CONFIG=named $tool config --user)'"
        ));
        let (system, user) = ("a.both=system a.system=1", "a.user=1 a.both=user");
        assert_eq!(
            listed.lines().collect::<Vec<_>>(),
            ["a.both=user a.system=1 a.user=1", user, system, "a.named=1", "", system, user],
            "{tool}"
        );
    }
}

#[test]
fn another_users_file_is_neither_used_nor_replaced() {
    needs!(Root);
    let scratch = scratch();
    let ran = scratch.ok("ferf config a.b=1; chown 4321 .perfconfig; ferf config -l");
    assert!(ran.out.is_empty() && ran.err.contains("not owned by current user or root"), "{ran:?}");
    scratch.fails("ferf config a.c=2", 255, "not owned");
    assert_eq!(scratch.out("PERF_CONFIG=.perfconfig ferf config"), "a.b=1\n");
}

#[test]
fn reports_settings_act_as_perfs_do_and_typed_flags_win() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!(
        "{PERF_RECORD} -g -e cpu-clock:u -o perf.data ./calls tree 100; {PERF_RECORD} -e cpu-clock:u -o flat ./calls tree 30
         {PERF_RECORD} -e '{{cpu-clock:u,task-clock:u}}' -o group ./calls tree 30"
    ));
    // Each setting, typed flags, and the flags that mean the same without the setting.
    for (settings, typed, same) in [
        ("report.children=no", "", "--no-children"),
        ("report.children=no", "--children", ""),
        ("report.sort_order=dso", "", "-s dso"),
        ("report.sort_order=dso", "-s comm", "-s comm"),
        ("report.sort_order=dso", "-s +sym", "-s dso,sym"),
        ("report.sort_order=dso", "-F overhead,sym", "-F overhead,sym"),
        ("report.percent-limit=30", "", "--percent-limit 30"),
        ("report.percent-limit=30", "--percent-limit 5", "--percent-limit 5"),
        ("report.group=false", "-i group", "-i group --no-group"),
        ("hist.percentage=relative", "-S middle", "-S middle --percentage relative"),
        ("call-graph.print-type=fractal call-graph.order=callee", "", "-g fractal,callee"),
        ("call-graph.print-type=fractal call-graph.order=callee", "-g flat", "-g flat,callee"),
        ("call-graph.print-type=fractal call-graph.threshold=9", "-i flat", "-i flat"),
        ("call-graph.print-type=folded call-graph.sort-key=function", "", "-g folded"),
        ("call-graph.order=callee", "-G", "-G"),
        ("call-graph.threshold=30", "", "-g 30"),
        ("call-graph.threshold=30", "--percent-limit 5", "--percent-limit 5"),
        ("call-graph.print-limit=1 call-graph.print-type=flat", "", "-g flat,0.5,1"),
        ("call-graph.print-limit=2 call-graph.threshold=30", "", "-g 30,2"),
    ] {
        only(&scratch, settings);
        for tool in ["ferf", "perf"] {
            let report = |start: &str, flags| {
                scratch.ok(&format!("{start} {tool} report --stdio {flags} | grep -v Tip:"))
            };
            let (set, flagged) = (report("", typed), report("PERF_CONFIG=/dev/null", same));
            assert_eq!((set.out, set.err), (flagged.out, flagged.err), "{tool}: {settings} with `{typed}`");
        }
    }
    only(&scratch, "report.skip-empty=false");
    scratch.ok("ferf record -e cpu-clock:u,dummy:u -o two ./calls tree 20");
    assert_eq!(scratch.out("ferf report -i two | grep -c '^# Samples'"), "2\n");
}

#[test]
fn a_value_that_ferf_cannot_use_is_named_once_and_ignored() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -g -e cpu-clock:u -o perf.data ./calls tree 30");
    let plain = scratch.out("ferf report");
    for setting in [
        "report.children=maybe",
        "report.sort_order=simd",
        "report.sort_order=colour",
        "report.percent-limit=200",
        "call-graph.sort-key=branch",
        "call-graph.print-limit=-1",
    ] {
        only(&scratch, setting);
        let ran = scratch.ok("ferf report");
        assert_eq!(
            (&ran.out, ran.err.matches("(line 2 in /").count()),
            (&plain, 1),
            "{setting}: {}",
            ran.err
        );
        assert_eq!(scratch.ok("ferf evlist").err, "");
    }
}

#[test]
fn records_settings_choose_the_call_graph_as_perfs_do() {
    needs!(Perf);
    let scratch = scratch();
    for (settings, flags, stack) in [
        ("call-graph.record-mode=dwarf", "", ""),
        ("call-graph.record-mode=dwarf call-graph.dump-size=1024", "-g", "1024"),
        ("call-graph.record-mode=dwarf call-graph.dump-size=1024", "-g --call-graph dwarf", "8192"),
        ("record.call-graph=dwarf,512 call-graph.record-mode=fp", "-g", "512"),
        ("record.call-graph=dwarf", "-g --call-graph fp", ""),
    ] {
        only(&scratch, settings);
        for record in ["ferf record", PERF_RECORD] {
            let attr =
                scratch.out(&format!("{record} -B -e cpu-clock:u -o x {flags} true && ferf evlist -v -i x"));
            let found = attr.trim().split(", ").find_map(|field| field.strip_prefix("sample_stack_user: "));
            assert_eq!(
                (found.unwrap_or(""), attr.contains("CALLCHAIN")),
                (stack, !flags.is_empty()),
                "{record}: {settings} with `{flags}`"
            );
        }
    }
}

#[test]
fn record_build_id_says_what_is_recorded_and_cached() {
    needs!(Events);
    let scratch = with_calls();
    for (mode, flags, ids, cached) in [
        ("cache", "", true, true),
        ("no-cache", "", true, false),
        ("no-cache", "--buildid-cache", true, true),
        ("skip", "", true, false),
        ("skip", "--no-buildid-mmap", false, false),
        ("no-mmap", "-B", false, false),
        ("skip", "--buildid-all", true, true),
    ] {
        only(&scratch, &format!("record.build-id={mode}"));
        scratch
            .ok(&format!("rm -rf .debug; ferf record -e cpu-clock:u {flags} -o perf.data ./calls tree 20"));
        let listed = scratch.out("ferf buildid-list | grep /calls$");
        assert_eq!(
            (!listed.starts_with(' '), scratch.path(".debug").exists()),
            (ids, cached),
            "{mode} {flags}"
        );
    }
}

#[test]
fn stats_settings_are_defaults_that_conflict_with_no_flag() {
    needs!(Events);
    let scratch = scratch();
    scratch.ok(
        "localedef -i en_US -f UTF-8 ./en_US.UTF-8; ferf config stat.big-num=false stat.no-csv-summary=true",
    );
    let grouped = |flags: &str| {
        let line = format!(
            "LOCPATH=$PWD LC_ALL=en_US.UTF-8 ferf stat {flags} -e page-faults:u perl -e '$_ = 1 x 2e7' 2>&1"
        );
        scratch.out(&format!("{line} | awk '/page-faults/ {{ print $1 }}'")).contains(',')
    };
    assert_eq!(["", "-B", "record -o x", "record -B -o x"].map(grouped), [false, true, false, true]);
    let summary = "ferf config stat.big-num=true; ferf stat -x, -I 100 --summary -e page-faults:u";
    assert!(!scratch.ok(&format!("{summary} true")).err.contains("summary"));
    assert!(scratch.ok(&format!("{summary} --csv-summary true")).err.contains("summary"));
}

#[test]
fn a_bad_line_is_named_once_where_one_subcommand_runs_another() {
    let scratch = scratch();
    write(&scratch, "[a]\n?!\n");
    for line in ["flame -- true", "mem report -i none", "c2c report -i none"] {
        let said = scratch.out(&format!("ferf {line} 2>&1; true"));
        assert_eq!(said.matches("bad config file line 2").count(), 1, "{line}: {said}");
    }
}

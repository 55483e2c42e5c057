//! Completions in real shells, man pages, and the pager.

use ferf_testkit::needs;

use crate::formats::with_recording;
use crate::{scratch, with_machines};

/// Each pair has what is typed, and what the line is after Tab.
const COMPLETED: [(&str, &str); 10] = [
    ("ferf repo", "ferf report"),
    ("ferf --no-p", "ferf --no-pager"),
    ("ferf record -g --sample-c", "ferf record -g --sample-cpu"),
    ("ferf sched -i x timeh", "ferf sched -i x timehist"),
    ("ferf sched timehist --wak", "ferf sched timehist --wakeups"),
    ("ferf data convert --to-fi", "ferf data convert --to-firefox"),
    ("ferf stat -e cycles,task-c", "ferf stat -e cycles,task-clock"),
    ("ferf lock record --event=demo:ti", "ferf lock record --event=demo:tick"),
    ("ferf stat -e power/energy-p", "ferf stat -e power/energy-pkg/"),
    ("ferf report -i uniq", "ferf report -i unique.data"),
];

fn completes(shell: &str, start: &str) {
    let scratch = with_machines();
    scratch.ok(&format!(
        "tick=intel/sys/kernel/tracing/events/demo/tick; mkdir -p $tick functions; echo 7 > $tick/id; touch unique.data
         ferf completion {shell} | tee functions/_ferf > completion"
    ));
    let terminal = scratch.terminal(&format!("on intel {start}"), 100, 30);
    terminal.shows("ready>");
    for (typed, completed) in COMPLETED {
        terminal.press(&format!("C-u '{typed}' Tab")).shows(&format!("ready>{completed}"));
    }
}

#[test]
fn bash_completes_subcommands_flags_events_and_files() {
    needs!(Tmux);
    completes("bash", "bash --rcfile <(echo '. ./completion; PS1=ready\\>')");
}

#[test]
fn zsh_completes_them() {
    needs!(Tmux, Program("zsh"));
    let rc = "fpath=($HOME/functions $fpath); autoload compinit; compinit -u; bindkey -e; PS1=ready\\>";
    completes("zsh", &format!("sh -c 'printf %s \"$0\" > .zshrc; exec zsh' '{rc}'"));
}

#[test]
fn fish_completes_them() {
    needs!(Tmux, Program("fish"));
    let start =
        "source completion; set fish_autosuggestion_enabled 0; function fish_prompt; printf \"ready>\"; end";
    completes("fish", &format!("fish --no-config -C '{start}'"));
}

#[test]
fn perfs_own_completion_script_gets_its_lists() {
    let scratch = scratch();
    assert!(scratch.out("ferf --list-cmds").starts_with("annotate archive "));
    assert!(scratch.out("ferf --list-opts").contains("--no-pager "));
    assert!(scratch.out("ferf record --list-opts").contains("--call-graph "));
    assert_eq!(scratch.out("ferf kmem --list-cmds"), "record stat \n");
    assert_eq!(scratch.out("ferf completion --line 'ferf record ls --al' bash"), "");
}

#[test]
fn each_man_page_has_its_flags_and_examples() {
    needs!(Program("man"));
    let scratch = scratch();
    for command in scratch.out("ferf --list-cmds").split_whitespace() {
        let ran =
            scratch.ok(&format!("ferf help --roff {command} | groff -man -Tascii -ww -P-cbou -rLL=400n"));
        let (_, examples) = ran.out.split_once("\nEXAMPLES\n").unwrap();
        assert!(examples.contains(&format!("ferf {command}")) && ran.err.is_empty(), "{ran:?}");
        if command == "iostat" {
            assert!(ran.out.contains("It has the flags of ferf-stat(1)"));
            continue;
        }
        for flag in scratch.out(&format!("ferf {command} --list-opts")).split_whitespace() {
            assert!(ran.out.contains(flag), "{command} {flag}");
        }
    }
    assert!(scratch.out("ferf help --man sched").contains("SCHED TIMEHIST"));
    assert!(scratch.out("ferf help --man data").contains("DATA CONVERT"));
    assert!(scratch.out("ferf help --man").contains("ferf-report(1)"));
}

#[test]
fn output_on_a_terminal_goes_through_the_pager_and_warnings_follow_it() {
    needs!(Tmux);
    let scratch = with_recording();
    let shown =
        |line: &str| scratch.terminal(&format!("export PAGER='sed s/^/paged/'; {line}"), 200, 60).ended();
    let text = shown("ferf script");
    assert!(text.starts_with("pagedparent") && text.contains("paged\nwarning: /absent/"), "{text}");
    assert!(shown("ferf --paginate version").starts_with("pagedferf"));
    assert!(shown("PERF_PAGER=absent-pager ferf script").contains("\nparent      11"));
    for line in [
        "ferf --no-pager script",
        "PERF_PAGER= ferf script",
        "ferf script | cat",
        "ferf config pager.script=false; ferf script",
    ] {
        assert!(shown(line).contains("parent      11") && !shown(line).contains("paged"), "{line}");
    }
}

#[test]
fn less_holds_long_output_until_it_is_quit() {
    needs!(Tmux, Program("less"));
    let terminal = with_recording().terminal("unset PAGER LESS; ferf report -D", 100, 10);
    terminal.when(|text| text.ends_with("\n:\n"));
    // less drops what is typed while it takes in Ctrl-C.
    terminal.press("C-c").when(|_| terminal.press("G").text().contains("(END)"));
    assert!(terminal.press("q").ended().contains("[exit 0,"));
}

#[test]
fn a_page_goes_to_the_viewer_that_is_asked_for() {
    let scratch = scratch();
    scratch.ok(r#"for name in info xdg-open emacsclient kfmclient; do
        printf '#!/bin/sh\necho "${0##*/} $*"' > bin/$name; chmod +x bin/$name; done"#);
    let shown = |words: &str| {
        let line = format!("unset XDG_CACHE_HOME BROWSER; {words} | sed \"s,$HOME/.cache/ferf/manual,DIR,\"");
        scratch.out(&line)
    };
    assert_eq!(shown("ferf help -w stat"), "xdg-open DIR/ferf-stat.html\n");
    assert_eq!(shown("BROWSER='echo own' ferf help --web"), "own DIR/ferf.html\n");
    assert_eq!(shown("ferf help -w -i stat"), "info --file DIR/ferf.info --node ferf-stat\n");
    let info = shown("cat .cache/ferf/manual/ferf.info");
    assert!(info.contains("Node: ferf-stat,") && info.contains(&scratch.out("ferf help stat")));
    let page = shown("ferf config help.format=html help.browser=cat; ferf help stat");
    assert!(page.contains("--per-cache[=&lt;level&gt;]") && page.contains("<h2>stat report</h2>"), "{page}");
    assert_eq!(shown("rm -r .cache; ferf --html-path"), "DIR\n");
    scratch.ok(
        r#"cd .cache/ferf/manual; grep -o 'ferf-[a-z2-]*\.html' ferf.html | xargs -r ls | grep ferf-report"#,
    );
    for (settings, expected) in [
        ("man.viewer=woman", "emacsclient -e (woman-find-file \"DIR/man1/ferf-list.1\")\n"),
        ("man.viewer=konqueror", "kfmclient newTab man:DIR/man1/ferf-list.1\n"),
        ("man.viewer=own man.own.cmd='ls ${MANPATH%%:*}/man1 && echo'", "ferf-list.1\nferf-list\n"),
    ] {
        assert_eq!(shown(&format!("ferf config {settings}; ferf help -m list")), expected);
    }
    scratch.fails(
        "ferf config man.viewer=man man.man.path=/absent; ferf help -m list",
        255,
        "cannot run /absent",
    );
}

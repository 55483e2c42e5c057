//! `top`, on processes that the tests start.

use ferf_testkit::needs;

use crate::with_calls;

const CLEAR: &str = "\x1b[H\x1b[2J";

/// Returns the share in the first column of the first row that ends with `name`.
fn share(table: &str, name: &str) -> Option<f64> {
    let row = table.lines().find(|line| line.trim_end().ends_with(&format!("] {name}")))?;
    row.split_whitespace().find_map(|word| word.strip_suffix('%'))?.parse().ok()
}

#[test]
fn the_text_has_perfs_layout_and_the_known_call_tree() {
    needs!(Perf);
    let scratch = with_calls();
    let line = |tool: &str| {
        format!(
            "./calls tree 60000 > /dev/null & trap \"kill $!\" EXIT; touch out; \
             {{ {}; echo q; }} | {tool} top --stdio --no-bpf-event -e cpu-clock -c 500000 -d 1 -E 1 -p $! > out; \
             cat out; rm out",
            ferf_testkit::until("grep leaf out")
        )
    };
    let layout = |tool: &str| {
        let out = scratch.out(&line(&format!("stdbuf -oL {tool}")));
        let table = out
            .split(CLEAR)
            .find(|table| table.contains("leaf"))
            .unwrap_or_else(|| panic!("{out}"))
            .to_owned();
        let words = |line: &str| line.split(|c: char| c.is_ascii_digit() || c == ' ').collect::<String>();
        table.lines().take(5).map(words).collect::<Vec<_>>()
    };
    assert_eq!(layout("ferf"), layout("perf"));

    for mode in ["fp", "dwarf,4096", "unwind"] {
        let out =
            scratch.out(&format!("ferf top --call-graph {mode},none -e cpu-clock -d 1h -- ./calls tree 300"));
        let last = out.rsplit(CLEAR).next().unwrap();
        let [heavy, light] =
            ["heavy", "light"].map(|name| share(last, name).unwrap_or_else(|| panic!("{last}")));
        assert!(heavy + light > 90.0 && (2.0..4.5).contains(&(heavy / light)), "{mode}: {last}");
    }
}

#[test]
fn old_samples_decay_or_are_zeroed_and_exited_processes_keep_their_names_meanwhile() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("cp calls early");
    let tables = |flags: &str| {
        let command = "sh -c './early tree 100; exec ./calls outside 3500'";
        let out =
            scratch.out(&format!("ferf top -e cpu-clock -d .1 -E 1000 -s pid,sym {flags} -- {command}"));
        out.split(CLEAR).map(str::to_owned).collect::<Vec<_>>()
    };
    let [decayed, zeroed] = std::thread::scope(|scope| {
        [scope.spawn(|| tables("")), scope.spawn(|| tables("-z"))].map(|thread| thread.join().unwrap())
    });
    let shares =
        |tables: &[String]| tables.iter().filter_map(|table| share(table, "leaf")).collect::<Vec<_>>();
    let fading = shares(&decayed);
    assert!(fading.len() > shares(&zeroed).len() + 5 && fading[fading.len() - 1] < 1.0, "{fading:?}");
    assert!(
        decayed
            .iter()
            .flat_map(|table| table.lines())
            .all(|row| !row.contains("] leaf") || row.contains(":early "))
    );
    assert!(share(&zeroed[zeroed.len() - 1], "leaf").is_none());
}

#[test]
fn the_kernel_or_user_space_can_be_hidden() {
    needs!(Events, Root);
    let scratch = with_calls();
    for (flag, kept, hidden) in
        [("-K", "[.]", "[k]"), ("-U", "[kernel]", "[.]"), ("--dsos [kernel]", "[k]", "[.]")]
    {
        let out = scratch.out(&format!("set -f; ferf top {flag} -e cpu-clock -- ./calls outside 100"));
        let counts_kernel = |line: &str| line.contains("PerfTop") && !line.contains("kernel: 0.0%");
        assert!(out.contains(kept) && !out.contains(hidden) && out.lines().any(counts_kernel), "{out}");
    }
}

#[test]
fn the_browser_keeps_what_was_opened_while_samples_come() {
    needs!(Events, Tmux);
    let scratch = with_calls();
    let terminal = scratch.terminal(
        "ferf top -g -d .2 -e cpu-clock -- sh -c 'echo $$ > pid; exec ./calls named 60000'",
        110,
        30,
    );
    terminal.shows("[.] leaf");
    let title = |screen: &str| screen.lines().next().unwrap_or_default().to_owned();
    let opened = terminal.press("/ tree Enter Enter").shows("% heavy");
    terminal.when(|screen| title(screen) != title(&opened) && screen.contains("% heavy"));
    terminal.press("z f").shows("lost: 0/0 [frozen] [z]");
    terminal.press("f / Enter g").when(|screen| screen.contains("|heavy") && !screen.contains("frozen"));
    terminal.press("q q");
    assert!(terminal.ended().contains("[exit 0,"));
    assert!(!scratch.run("kill -0 $(cat pid)").status.success(), "the command was left running");

    // The table outlasts its source.
    let screen = scratch.terminal("ferf top -s comm,sym -e cpu-clock ./calls named 100", 110, 30).ended();
    assert!(screen.contains("a,\"b\\x0a\\x1b[2J  [.] leaf"), "{screen}");
}

#[test]
fn the_text_takes_keys_from_a_terminal_and_an_idle_target_can_be_left() {
    needs!(Events, Tmux);
    let scratch = with_calls();
    let terminal = scratch.terminal(
        "./calls outside 60000 & ferf top --stdio -d .3 -e cpu-clock -p $!; kill $!",
        110,
        12,
    );
    let rows =
        |screen: &str| screen.lines().filter(|line| line.contains("%  ") && line.contains("] ")).count();
    terminal.when(|screen| screen.contains("PerfTop") && rows(screen) > 2);
    terminal.press("e 1 Enter").when(|screen| screen.contains("PerfTop") && rows(screen) == 1);
    terminal.press("C-c").ended();

    let terminal = scratch.terminal(
        "sleep 60 & sh -c \"echo \\$\\$ > pid; sleep .1; exec ferf top -p $!\"; kill $!",
        110,
        12,
    );
    terminal.shows("Samples: 0 ");
    scratch.ok("kill $(cat pid)");
    terminal.ended();
}

#[test]
fn mistakes_are_named() {
    needs!(Events);
    let scratch = with_calls();
    for (flags, status, words) in [
        ("-K -U true", 129, "leave nothing to show"),
        ("-d soon true", 129, "--delay 'soon'"),
        ("--call-graph dwarf,4096,round true", 129, "'round' is none of"),
        ("-e '{cpu-clock,task-clock}:S' true", 129, "cannot show events with :S"),
        ("--tui --sym-annotate leaf true", 129, "for --stdio"),
        ("./absent", 255, "cannot run `./absent`"),
    ] {
        scratch.fails(&format!("ferf top {flags}"), status, words);
    }
}

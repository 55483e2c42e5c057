//! `report`'s browser, by keys in a real terminal.

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, Terminal, needs};

use crate::scratch;

const MARKUP: &str = "</script><img src=x>";
const ESCAPES: &str = "a\x1b[2J\x1b]0;title\x07b";

/// Makes a directory with a recording of known shares. Of the event `first`, `server` has 40% in main > parse > scan,
/// 20% in main > send > scan and 10% in main > send. `client` has 30% in two functions with hostile names.
fn fabricated() -> Scratch {
    let scratch = scratch();
    let mut recording = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    std::fs::create_dir(scratch.path("tmp")).unwrap();
    let (server, client) = (["main", "parse", "send", "scan"], ["main", MARKUP, ESCAPES, "名前"]);
    for (pid, command, names) in [(10, "server", server), (20, "client", client)] {
        recording.comm(1, pid, command);
        recording.mmap(2, pid, 0x1000, "//anon");
        let map = names.iter().zip(1..).map(|(name, page)| format!("{page}000 100 {name}\n"));
        std::fs::write(scratch.path(&format!("tmp/perf-{pid}.map")), map.collect::<String>()).unwrap();
    }
    let stacks: [(i32, u64, u64, &[u64]); 6] = [
        (10, 0, 40, &[4, 2, 1]),
        (10, 0, 20, &[4, 3, 1]),
        (10, 0, 10, &[3, 1]),
        (20, 0, 18, &[2, 1]),
        (20, 0, 12, &[3, 1]),
        (20, 1, 5, &[4, 1]),
    ];
    for (pid, event, count, pages) in stacks {
        let stack: Vec<u64> = pages.iter().map(|page| page << 12 | 0x10).collect();
        (0..count).for_each(|_| recording.sample(3, pid, event, 1, &stack));
    }
    recording.finish();
    scratch
}

fn browse(flags: &str) -> Terminal {
    let terminal = fabricated().terminal(&format!("ferf report --symfs . {flags}"), 100, 24);
    terminal.shows("?: help");
    terminal
}

/// Returns the lines between the headers and the status, with single spaces.
fn entries(screen: &str) -> Vec<String> {
    let lines = screen.lines().skip(2).take_while(|line| !line.is_empty());
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
pub fn lists(terminal: &Terminal, wanted: &[&str]) {
    terminal.when(|screen| entries(screen) == wanted);
}

#[test]
fn the_rows_are_those_of_the_text_and_names_stay_text() {
    needs!(Tmux);
    let terminal = browse("");
    let screen = terminal.text();
    assert!(screen.starts_with("Samples: 100 of event 'first', Event count (approx.): 100\n"), "{screen}");
    let text = fabricated().out("ferf report --symfs . -g none");
    let rows = text.lines().skip_while(|line| line.starts_with('#')).take_while(|line| !line.is_empty());
    let shown = screen.lines().skip(2).take_while(|line| !line.is_empty()).map(|line| &line[2..]);
    assert_eq!(shown.collect::<Vec<_>>(), rows.map(|row| row[2..].trim_end()).collect::<Vec<_>>());
    for keys in ["E End", "g", "q C / 2j Enter m"] {
        terminal.press(keys);
        let wanted =
            if keys.ends_with('m') { "Annotate a\\x1b[2J\\x1b]0;title\\x07b" } else { "</script><img s" };
        terminal.when(|screen| screen.contains(wanted) && screen.contains("|all") == (keys == "g"));
    }
    assert_ne!(terminal.tmux("display -p '#{pane_title}'"), "title\n");
    terminal.press("q q");
    assert!(terminal.ended().contains("[exit 0,"));
}

#[test]
fn call_chains_unfold_towards_callees_and_towards_callers() {
    needs!(Tmux);
    let terminal = browse("-c server -s sym");
    let [main, scan, parse, send] = [
        "70.00% 0.00% [.] main",
        "60.00% 60.00% [.] scan",
        "40.00% 0.00% [.] parse",
        "30.00% 10.00% [.] send",
    ];
    let closed = [format!("+ {main}"), format!("*+ {scan}"), format!("+ {parse}"), format!("*+ {send}")];
    let closed = closed.each_ref().map(String::as_str);
    lists(&terminal, &closed);
    let open = format!("- {main}");
    let with = |tree: &[&'static str]| [&[open.as_str(), "- 70.00% main"], tree, &closed[1..]].concat();
    lists(terminal.press("Enter"), &with(&["+ 40.00% parse", "* + 30.00% send"]));
    lists(terminal.press("Down Down +"), &with(&["- 40.00% parse", "* scan", "* + 30.00% send"]));
    lists(terminal.press("Down c"), &with(&["+ 40.00% parse", "* + 30.00% send"]));
    lists(terminal.press("C"), &closed);
    lists(terminal.press("e"), &with(&["- 40.00% parse", "* scan", "* - 30.00% send", "* 20.00% scan"]));
    terminal.press("P").shows("perf.hist.0 written!");
    terminal.press("P").shows("perf.hist.1 written!");
    let callers =
        [closed[0], "*- 60.00% 60.00% [.] scan", "* - 60.00% scan", "+ 40.00% parse", "* + 20.00% send"];
    lists(terminal.press("C o Down Enter"), &[&callers, &closed[2..]].concat());
    terminal.press("Home a").shows("No sample fell in this function itself");
}

#[test]
fn zooms_searches_and_limits_narrow_the_table_and_tab_switches_events() {
    needs!(Tmux);
    let terminal = browse("--no-children -g none -s comm,dso,sym");
    let count = |keys: &str, title: &str, rows: usize| {
        terminal.press(keys).when(|screen| screen.contains(title) && entries(screen).len() == rows)
    };
    count("Down t", "'first', Thread: client, Event", 2);
    assert!(count("F", "(approx.): 30\n", 2).contains("60.00%  client"));
    count("F t", "'first', Event count (approx.): 100", 4);
    count("d", "DSO: [JIT] tid 10", 2);
    count("/ ' SEN ' Enter", "tid 10, Search: sen,", 1);
    count("Left", "tid 10, Event", 2);
    count("Escape", "'first', Event", 4);
    terminal.press("k").shows("Nothing matches");
    count("k L 15 % Enter", "'first', Event", 2);
    terminal.press("L x Enter").shows("'x' is not a number from 0 to 100");
    assert!(count("Tab", "'second'", 1).contains("[.] 名前"));
    count("BTab Enter Down Enter", "'first', Thread: server", 1);
    terminal.press("g").shows("That needs call chains");
    terminal.press("i").shows("# hostname : elsewhere");
    terminal.press("q ?").shows("zoom into this thread");
}

#[test]
fn a_hierarchy_opens_a_level_at_a_time() {
    needs!(Tmux);
    let terminal = browse("--hierarchy --no-children -g caller -s comm,sym");
    lists(&terminal, &["+ 70.00% server", "+ 30.00% client"]);
    lists(
        terminal.press("Enter"),
        &["- 70.00% server", "* + 60.00% [.] scan", "* + 10.00% [.] send", "+ 30.00% client"],
    );
    terminal.press("Down Enter").shows("+ 40.00% parse");
}

#[test]
fn the_flame_graphs_boxes_are_as_wide_as_their_shares() {
    needs!(Tmux);
    let terminal = browse("");
    let starts = |screen: &str, line: usize| -> Vec<usize> {
        screen.lines().nth(line).unwrap().match_indices('|').map(|(column, _)| column).collect()
    };
    let screen = terminal.press("g").shows("|all");
    assert_eq!([3, 4, 5].map(|line| starts(&screen, line)), [vec![0, 70], vec![0, 40, 70, 88], vec![0, 40]]);
    terminal.press("Down Down Right").shows("*  30.00%  send  [JIT] tid 10");
    let screen = terminal.press("Enter").lacks("parse");
    assert_eq!([4, 5].map(|line| starts(&screen, line)), [[0], [0]]);
    terminal.press("/ SCAN Enter").shows("'scan' is in 60.00%");
    let screen = terminal
        .press("o")
        .when(|screen| screen.lines().nth(3).is_some_and(|line| line.starts_with("|scan")));
    assert_eq!(starts(&screen, 3), [0, 60, 78, 90]);
    terminal.press("q").shows("Shared Object");
}

#[test]
fn it_follows_resizes_and_no_color() {
    needs!(Tmux);
    let terminal = browse("");
    assert!(terminal.coloured().contains("\x1b[31m"));
    for (width, height) in [(30, 6), (1, 1), (2, 2), (140, 40)] {
        terminal.tmux(&format!("resize-window -x {width} -y {height}"));
        terminal.press("End g Down Enter ? q q Home");
        terminal.when(|screen| {
            width < 10
                || (screen.contains("Children")
                    && screen.lines().last().is_some_and(|last| last.contains("?: help")))
        });
    }
    let plain = fabricated().terminal("NO_COLOR=1 ferf report --symfs .", 100, 24);
    for (keys, words) in [("Down", "Children"), ("g", "|all ---")] {
        plain.press(keys).shows(words);
        let screen = plain.coloured();
        assert!(
            screen.contains("\x1b[7m") && !screen.contains("\x1b[31m") && !screen.contains("8;5;"),
            "{screen:?}"
        );
    }
}

#[test]
fn every_way_out_puts_the_terminal_back() {
    needs!(Tmux);
    let scratch = fabricated();
    let line = "ulimit -c 0; sh -c 'echo $$ > pid; exec ferf report'";
    for (signal, status) in [("", 0), ("TERM", 143), ("HUP", 129), ("INT", 130), ("QUIT", 131), ("ABRT", 134)]
    {
        let terminal = scratch.terminal(line, 100, 24);
        terminal.shows(" warnings   ?");
        terminal.press("W").shows("its runtime wrote no map file");
        match signal {
            "" => _ = terminal.press("C-c"),
            _ => _ = scratch.ok(&format!("kill -{signal} $(cat pid)")),
        }
        let screen = terminal.ended();
        assert!(screen.contains(&format!("[exit {status},")), "{screen}");
        assert!(!signal.is_empty() || screen.contains("its runtime wrote no map file"), "{screen}");
    }
    let terminal =
        scratch.terminal("set -m; ferf report; stty -g | grep -c \"$before\"; read -r; fg", 100, 24);
    terminal.shows("Children");
    terminal.press("C-z").when(|screen| screen.lines().any(|line| line == "1"));
    terminal.press("Enter").shows("Children");
    terminal.press("q").ended();
}

#[test]
fn text_is_printed_where_a_browser_would_be_in_the_way() {
    needs!(Tmux);
    let scratch = fabricated();
    let lines = "export PAGER=cat; ferf report --stdio | cat; ferf report --stdio; ferf report --tui | cat; TERM=dumb ferf report; \
        ferf report -t,; ferf report --header; ferf config tui.report=off; ferf report";
    let screen = scratch.terminal(&format!("{{ {lines}; }} 2>/dev/null"), 120, 1000).ended();
    assert_eq!(screen.matches("# Total Lost Samples: 0").count(), 7, "{screen}");
    scratch.fails("ferf report --tui --json", 129, "--tui and --json exclude each other");
}

#[test]
fn a_function_is_annotated_from_a_row_a_call_chain_and_the_flame_graph_and_in_top() {
    needs!(Events, Tmux);
    let scratch = scratch();
    scratch.compile("calls.c", "-g");
    scratch.ok("ferf record -q -o perf.data -g -e cpu-clock ./calls tree 100");
    let terminal = scratch.terminal("ferf report -M intel -U -d calls -g graph,10", 120, 40);
    terminal.shows("[.] leaf");
    for keys in ["/ leaf Enter a", "/ heavy Enter e End a", "/ Enter g Down Down Down Down Down Down a"] {
        assert!(terminal.press(keys).shows("sink += i;").contains("QWORD PTR"));
        terminal.press("q").lacks("sink += i;");
    }
    let terminal = scratch.terminal("ferf top -e cpu-clock ./calls tree 60000", 120, 40);
    terminal.shows("[.] leaf");
    assert!(terminal.press("a").shows("sink += i;").contains("(%rbp)"));
    terminal.press("C-c").ended();
}

#[test]
fn settings_choose_the_colours_and_hide_the_headers() {
    needs!(Tmux);
    let scratch = fabricated();
    scratch.ok("ferf config 'colors.top=Blue, default' ui.show-headers=false");
    let terminal = scratch.terminal("ferf report --symfs .", 100, 24);
    assert!(!terminal.shows("?: help").contains("Children"));
    let screen = terminal.coloured();
    assert!(screen.contains("\x1b[34m") && !screen.contains("\x1b[31m"), "{screen:?}");
}

//! The forms that symbols and debug information come in, and what is said when there are none.

use ferf_testkit::{Scratch, needs, until};

use crate::sources::assert_has_sources;
use crate::{DROP_NAMES, json_rows, samples_of, with_stacks};

const RECORD: &str = "ferf record -q -N -e cpu-clock:u --call-graph unwind -o perf.data ./stacks tree 60";
const SPLIT: &str = "objcopy --only-keep-debug stacks stacks.debug && strip stacks";

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn has_names(scratch: &Scratch, flags: &str) -> bool {
    samples_of(&json_rows(scratch, flags), "symbol", "spin") > 0
}

#[test]
fn every_form_of_debug_information_gives_the_same_lines() {
    needs!(Events);
    let link = format!("{SPLIT} && objcopy --add-gnu-debuglink=stacks.debug stacks");
    let shared = "cp stacks twin && dwz -m shared.debug";
    for (flags, then) in [
        ("-gdwarf-4", "true"),
        ("-gdwarf-5 -gz=zlib", "true"),
        // The unit with the code then refers to another for its names.
        ("-flto", "readelf --debug-dump=abbrev stacks | grep DW_FORM_ref_addr"),
        ("", "objcopy --remove-section=.debug_aranges stacks"),
        ("", "objcopy --compress-debug-sections=zlib-gnu stacks"),
        ("", "objcopy --compress-debug-sections=zstd stacks"),
        ("-gsplit-dwarf -gdwarf-5", "test -s stacks.dwo"),
        ("-gsplit-dwarf -gdwarf-4", "mkdir moved && mv stacks stacks.dwo moved && ln -s moved/stacks"),
        ("-gsplit-dwarf -gdwarf-4", "dwp -e stacks && rm stacks.dwo"),
        ("", &format!("{shared} -M $PWD/shared.debug stacks twin")),
        ("", &format!("{shared} -r stacks twin && {link}")),
        ("", &format!("{shared} --dwarf-5 stacks twin")),
        ("", &link),
        ("", &format!("{link} && mkdir .debug && mv stacks.debug .debug")),
        ("-Wl,--build-id=none", &link),
    ] {
        println!("{flags}: {then}");
        let scratch = with_stacks(flags);
        scratch.ok(&format!("{then} && {RECORD}"));
        assert_has_sources(&scratch, "ferf", "");
    }
}

#[test]
fn the_debug_file_of_another_build_is_never_used() {
    needs!(Events);
    for id in ["", "-Wl,--build-id=none"] {
        let scratch = with_stacks(id);
        scratch.ok(&format!(
            "{SPLIT} && objcopy --add-gnu-debuglink=stacks.debug stacks && {RECORD} && {DROP_NAMES} perf.data && mv stacks recorded"
        ));
        scratch.compile("stacks.c", &format!("-O1 -g {id}"));
        scratch.ok("objcopy --only-keep-debug stacks stacks.debug && mv recorded stacks");
        assert!(!has_names(&scratch, ""), "{id}");
    }
    let scratch = with_stacks("-gsplit-dwarf");
    scratch.ok(&format!("{RECORD} && {DROP_NAMES} perf.data && mv stacks recorded"));
    scratch.compile("stacks.c", "-O2 -g -gsplit-dwarf -Dstir=other");
    assert!(!scratch.out("mv recorded stacks && ferf script -S spin --max-stack 1").contains("(inlined)"));
}

#[test]
fn a_stripped_file_has_the_names_that_it_carries_compressed() {
    needs!(Events);
    let scratch = with_stacks("-Wl,--export-dynamic-symbol=main");
    scratch.ok(&format!(
        "{SPLIT} && objcopy -S -K spin -K heavy stacks.debug mini && rm stacks.debug && xz mini &&
         objcopy --add-section .gnu_debugdata=mini.xz stacks && {RECORD}"
    ));
    let script = scratch.out("ferf script -F ip,sym");
    assert!(
        [" spin\n", " heavy\n", " main\n"].iter().all(|name| script.contains(name))
            && !script.contains(" tree\n")
    );
}

#[test]
fn debuginfod_gives_the_debug_file_and_the_program() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(&format!(
        "{SPLIT} && mkdir served && mv stacks.debug served && cp stacks served && {RECORD} && rm stacks"
    ));
    let port = free_port();
    let ask = |urls: &str| format!("env -u XDG_CACHE_HOME no_proxy=127.0.0.1 DEBUGINFOD_URLS='{urls}' ferf");
    let ferf = ask(&format!("http://127.0.0.1:{port}/"));
    let refused = scratch.ok(&format!("{ferf} report"));
    assert!(
        refused.err.contains(&format!("the debuginfod server http://127.0.0.1:{port} could not be used")),
        "{refused:?}"
    );

    let found = format!("DEBUGINFOD_CACHE_PATH=$(mktemp -dp .) {ferf} report | grep spin");
    scratch.ok(&format!(
        "debuginfod -F -d :memory: -p {port} served > log 2>&1 & trap 'kill $!' EXIT; {}; {ferf} script -F+srcline > /dev/null",
        until(&found)
    ));
    // The server is gone, and the cache has what it gave.
    assert_has_sources(&scratch, &ask(&format!(" 127.0.0.1:{port} ")), "");
    assert!(!has_names(&scratch, ""));
}

#[test]
fn a_server_is_asked_over_https_only_with_a_trusted_certificate() {
    needs!(Events);
    let scratch = with_stacks("");
    let port = free_port();
    let ferf =
        format!("env -u XDG_CACHE_HOME no_proxy=127.0.0.1 DEBUGINFOD_URLS=https://127.0.0.1:{port} ferf");
    let ran = scratch.ok(&format!(
        "{SPLIT} && {RECORD} && served=buildid/$(ferf buildid-list -i stacks) && mkdir -p $served && mv stacks.debug $served/debuginfo
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate -subj /CN=test \\
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false 2> /dev/null
         openssl s_server -WWW -accept 127.0.0.1:{port} -key key -cert certificate > log 2>&1 & trap 'kill $!' EXIT; {}
         {ferf} report > untrusted; SSL_CERT_FILE=certificate {ferf} report -q",
        until("grep ACCEPT log")
    ));
    assert!(ran.out.contains("[.] spin") && ran.err.contains("certificate"), "{ran:?}");
    assert!(!scratch.out("cat untrusted").contains("[.] spin"));
}

#[test]
fn each_object_without_names_has_a_line_with_its_cause_and_its_share() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(
        "for name in missing looped stripped rebuilt; do cp stacks $name; done; strip stripped
         ferf record -N -e cpu-clock:u -o perf.data sh -c './missing tree 200; ./looped tree 100; ./stripped tree 50; ./rebuilt tree 25'
         rm missing looped; ln -s looped looped; cp /bin/true rebuilt",
    );
    scratch.ok(&format!("{DROP_NAMES} perf.data"));
    for command in ["report", "script"] {
        let err = scratch.ok(&format!("ferf {command}")).err;
        let lines: Vec<&str> =
            err.lines().filter(|line| line.contains(&*scratch.path("").to_string_lossy())).collect();
        let causes = [
            ("missing", "the file is missing", 53.0),
            ("looped", "symbolic links", 27.0),
            ("stripped", "it is stripped", 13.0),
            ("rebuilt", "is another build", 7.0),
        ];
        assert_eq!(lines.len(), causes.len(), "{err}");
        for (line, (name, cause, share)) in lines.iter().zip(causes) {
            let found: f64 = line.rsplit_once('(').unwrap().1.split('%').next().unwrap().parse().unwrap();
            assert!(
                line.contains(&format!("/{name}: ")) && line.contains(cause) && (found - share).abs() < 8.0,
                "{err}"
            );
        }
    }
    let err = scratch
        .ok("ferf record -N -e cpu-clock:u -o perf.data sh -c 'seq 2000000 | gzip > /dev/null'; ferf report")
        .err;
    assert!(
        err.contains("fix: install its debug symbols: ") && err.contains("apt install gzip-dbgsym"),
        "{err}"
    );
}

#[test]
fn a_program_that_is_deleted_or_overwritten_keeps_its_names() {
    needs!(Events);
    for (during, after) in [("sleep 1.5; rm stacks", "true"), ("true", "cat /bin/true > stacks")] {
        let scratch = with_stacks("");
        scratch.ok(&format!(
            "ferf record -e cpu-clock:u -o perf.data sh -c './stacks tree 50; {during}' && {after}"
        ));
        assert!(has_names(&scratch, ""), "{during}, {after}");
        scratch.ok(&format!("{DROP_NAMES} perf.data"));
        assert!(has_names(&scratch, ""), "from the cache: {during}, {after}");
    }
}

#[test]
fn damaged_programs_never_make_a_reader_fail() {
    needs!(Events);
    let scratch = with_stacks("-Wl,--build-id=none");
    scratch.ok("ferf record -N -e cpu-clock:u -F 500 --call-graph dwarf -o perf.data ./stacks signal 40");
    scratch.ok(&format!("{DROP_NAMES} perf.data"));
    let (whole, mut seed) = (std::fs::read(scratch.path("stacks")).unwrap(), 1u64);
    for _ in 0..40 {
        let mut damaged = whole.clone();
        for _ in 0..whole.len() / 200 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            damaged[(seed >> 33) as usize % whole.len()] = (seed >> 24) as u8;
        }
        std::fs::write(scratch.path("stacks"), damaged).unwrap();
        assert!(
            scratch.out("timeout 60 ferf script --symfs / -F+srcline --max-stack 3").contains("cpu-clock")
        );
    }
}

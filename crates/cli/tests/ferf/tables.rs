//! `tables install`, from a server on loopback, from directories and from archives.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use ferf_testkit::Scratch;

use crate::named_events::{AMD, INTEL, SAPPHIRE, opened, with_tables};

const ARM: &str = "PERF_CPUID=0x00000000413fd0c1 on arm";

/// Returns a file, or a directory's page with links as git.kernel.org has them.
fn content(root: &Path, path: &str) -> Option<Vec<u8>> {
    let Ok(entries) = root.join(&path[1..]).read_dir() else {
        return std::fs::read(root.join(&path[1..])).ok();
    };
    let link = |name: String| format!("<li><a href='{path}{name}?h=master'>{name}</a></li>");
    let links: String =
        entries.map(|entry| link(entry.unwrap().file_name().into_string().unwrap())).collect();
    Some(format!("<html><ul><li><a href='/'>../</a></li>{links}</ul></html>").into_bytes())
}

/// Serves a directory until the tests end, and returns its URL. A file that says `busy` is answered with 503.
fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match content(&root, request[0].split(' ').nth(1).unwrap()) {
                None => (404, Vec::new()),
                Some(body) => (if body == b"busy\n" { 503 } else { 200 }, body),
            };
            let head =
                format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

/// No table is installed, and `published` has both layouts.
fn published() -> (Scratch, String) {
    let scratch = with_tables();
    scratch.ok("mv tables published");
    let url = serve(scratch.path("published"));
    (scratch, url)
}

fn install(machine: &str, source: &str) -> String {
    format!("NO_PROXY=127.0.0.1 no_proxy=127.0.0.1 {machine} ferf tables install --from {source}")
}

#[test]
fn each_cpu_gets_its_own_table_and_no_other_from_a_server() {
    let (scratch, url) = published();
    for (machine, path, event, code) in [
        (SAPPHIRE, "perfmon", "mem_load_retired.l3_miss", "{4:0x20d1"),
        (AMD, "pmu-events/arch/", "ex_ret_brn", "{4:0xc2"),
        (ARM, "pmu-events", "br_mis_pred", "{8:0x10"),
    ] {
        scratch.fails(&format!("{machine} ferf stat -e {event} true"), 129, "run `ferf tables install`");
        let said = scratch.out(&install(machine, &format!("{url}/{path}")));
        assert_eq!(opened(&scratch, machine, &format!("-e {event}")), code);
        assert!(
            scratch.out(&format!("{machine} ferf tables")).ends_with(said.strip_prefix("Installed").unwrap())
        );
    }
    assert_eq!(
        scratch.out("cd tables/AuthenticAMD*; find . -type f | sort | xargs"),
        "./mapfile.csv ./zen/core.json\n"
    );
    assert_eq!(scratch.out("ls -A tables | wc -l"), "3\n");
    scratch.fails(&format!("{INTEL} ferf tables"), 255, "no line for it");
}

#[test]
fn a_kernels_source_serves_as_a_tree_or_as_any_archive() {
    let (scratch, _) = published();
    scratch.ok("mkdir -p linux-9/tools/perf; mv published/pmu-events linux-9/tools/perf; echo {} > linux-9/other.json
        for ending in tar tar.gz tar.xz tar.bz2; do tar -caf linux.$ending linux-9; done");
    for source in ["linux-9", "linux.tar", "linux.tar.gz", "linux.tar.xz", "linux.tar.bz2"] {
        scratch.ok(&format!("rm -rf tables; {}; {}", install(INTEL, source), install(ARM, source)));
        assert_eq!(opened(&scratch, INTEL, "-M IPC"), "{4:0xc0 4:0x3c", "{source}");
        assert_eq!(opened(&scratch, ARM, "-e br_mis_pred"), "{8:0x10", "{source}");
    }
    scratch.fails(
        &format!("head -c 300 linux.tar.xz > cut; {}", install(INTEL, "cut")),
        255,
        "not a whole tar archive",
    );
    scratch.fails(&install(INTEL, "nonesuch"), 255, "No such file");
}

#[test]
fn a_table_is_replaced_only_by_one_that_can_be_read() {
    let (scratch, url) = published();
    let line = install(AMD, &format!("{url}/pmu-events"));
    scratch.ok(&line);
    let (file, mapfile) =
        ("published/pmu-events/arch/x86/zen/core.json", "published/pmu-events/arch/x86/mapfile.csv");
    scratch.ok(&format!("sed -i s/ex_ret_brn\\\"/later_name\\\"/I {file}; {line}"));
    for (change, words) in [
        (format!("echo busy > {file}"), "zen/core.json: http status: 503"),
        (format!("echo '<html>' > {file}"), "zen/core.json: expected value"),
        (format!("echo [] > {file}"), "has no events"),
        (format!("echo 'AuthenticAMD-25-1,v1,../../out.json,core' > {mapfile}"), "outside of it"),
        (format!("echo 'AuthenticAMD-25-1,v1,/gone.json,core' > {mapfile}"), "it lacks gone.json"),
        (format!("echo > {mapfile}"), "no table for this CPU (AuthenticAMD-25-1-1)"),
        (format!("rm {mapfile}"), "no mapfile.csv for x86"),
    ] {
        scratch.fails(&format!("{change}; {line}"), 255, words);
        assert_eq!(opened(&scratch, AMD, "-e later_name"), "{4:0xc2");
        assert_eq!(scratch.out("ls -A tables"), "AuthenticAMD-25-1-1\n");
    }
    scratch.fails(
        &format!("FERF_TABLES=/dev/null/x {}", install(SAPPHIRE, "published/perfmon")),
        255,
        "cannot write in /dev/null/x",
    );
}

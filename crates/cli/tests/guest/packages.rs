//! Each package, installed outside the checkout, runs the main job. Each test builds a release, which takes minutes.

use std::process::Command;

use ferf_testkit::needs::checked_out;
use ferf_testkit::{Board, Scratch, needs};

/// Makes a directory on `board` or on this machine, with `calls`, in which the name `ferf` is not the tests' own build.
fn without_ferf(board: Option<Board>) -> Scratch {
    let host = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    let scratch = board.map_or_else(|| host.host(), |board| host.guest_on(board));
    scratch.compile("calls.c", "");
    host.ok("rm -f bin/ferf arm64/ferf");
    scratch
}

fn output(command: &mut Command) -> String {
    let ran = command.current_dir(checked_out(".")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

/// Builds both packages, and puts them into the directory as `ferf.tar.gz` and `ferf.deb`.
fn fetch_packages(scratch: &Scratch, architecture: &str) {
    static BUILDING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = BUILDING.lock();
    let paths = output(Command::new(checked_out("packaging/build")).arg(architecture));
    for (path, name) in paths.lines().zip(["ferf.tar.gz", "ferf.deb"]) {
        std::fs::copy(checked_out(path), scratch.path(name)).unwrap();
    }
    // The guests for Arm have neither gzip nor dpkg.
    scratch
        .host()
        .ok("mkdir tarball deb; tar -xf ferf.tar.gz -C tarball --strip-components=1; dpkg -x ferf.deb deb");
    scratch.host().ok("cmp tarball/bin/ferf deb/usr/bin/ferf");
    assert!(!scratch.host().out("readelf -ld tarball/bin/ferf").contains("NEEDED"));
}

#[track_caller]
fn runs_the_main_job(scratch: &Scratch, ferf: &str) {
    assert!(scratch.ok(&format!("{ferf} stat -- ./calls tree 5")).err.contains("task-clock"));
    scratch.ok(&format!("{ferf} record -g -e cpu-clock -o perf.data -- ./calls tree 30"));
    let report = scratch.out(&format!("{ferf} report --stdio --no-children -g none -s sym"));
    assert!(report.lines().find(|line| line.contains("% ")).unwrap().contains("[.] leaf"), "{report}");
    let script = scratch.out(&format!("{ferf} script"));
    assert!(script.contains(" leaf+0x") && script.contains(" main+0x"), "{script}");
    assert_eq!(
        scratch.out(&format!("{ferf} script -G -F tid,time,ip")),
        scratch.out("perf script -G -F tid,time,ip")
    );
}

#[test]
#[ignore = "it builds a release"]
fn cargo_installs_the_last_commit_from_a_git_url() {
    needs!(Perf, Program("git"));
    let scratch = without_ferf(None);
    let url = format!("file://{}", std::fs::canonicalize(checked_out(".")).unwrap().display());
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--locked", "--git", &url, "ferf-cli", "--target-dir", "target/install"]);
    output(install.arg("--root").arg(scratch.path("")));
    runs_the_main_job(&scratch, "ferf");
}

#[test]
#[ignore = "it builds a release"]
fn the_tarball_and_the_deb_for_x86_64_work() {
    needs!(Guest, Program("man"));
    let guest = without_ferf(Some(Board::Pc));
    fetch_packages(&guest, "amd64");
    runs_the_main_job(&guest.host(), "tarball/bin/ferf");
    // A static program can start Python, but cannot load a library.
    guest.host().ok("echo 'def trace_end(): print(6 * 7)' > s.py");
    assert_eq!(guest.host().out("tarball/bin/ferf script -s s.py"), "42\n");
    guest.host().fails("tarball/bin/ferf script --dlfilter any.so", 255, "linked statically");
    guest.host().ok("rm -r perf.data .debug");
    assert!(guest.host().out("man -M tarball/share/man ferf-record").contains("EXAMPLES"));

    guest.ok("dpkg -i ferf.deb");
    runs_the_main_job(&guest, "/usr/bin/ferf");
    guest.ok("cd /usr/share; test -s bash-completion/completions/ferf -a -s zsh/vendor-completions/_ferf \
              -a -s fish/vendor_completions.d/ferf.fish -a -s doc/ferf/copyright");
    // Users are looked up without the machine's plugins.
    guest.ok("/usr/bin/ferf record -u root -e cpu-clock -o user -- true");
    guest.fails("/usr/bin/ferf record -u no-one true", 129, "no-one");
    guest.ok("dpkg -r ferf; test ! -e /usr/bin/ferf");
}

fn works_on_arm(architecture: &str) {
    let guest = without_ferf(Some(Board::Pmu));
    fetch_packages(&guest, architecture);
    runs_the_main_job(&guest, "tarball/bin/ferf");
    let counted = guest.ok("tarball/bin/ferf stat -x, -e instructions:u ./calls tree 1").err;
    assert!(counted.split(',').next().unwrap().parse::<u64>().unwrap() > 100_000, "{counted}");
}

#[test]
#[ignore = "it builds a release"]
fn the_packages_for_arm64_work() {
    needs!(Arm64);
    works_on_arm("arm64");
}

#[test]
#[ignore = "it builds a release"]
fn the_packages_for_32_bit_arm_work_on_a_64_bit_kernel() {
    needs!(Arm64);
    works_on_arm("armhf");
}

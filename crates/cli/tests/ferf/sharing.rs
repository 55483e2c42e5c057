//! Files that are made for sharing have no arguments of the recorded program, and no kernel's addresses.

use ferf_recording::Feature;
use ferf_testkit::converted::using;
use ferf_testkit::{Scratch, needs};

use crate::traces::{KERNEL, Trace};
use crate::with_calls;

const FORMATS: [&str; 6] = [
    "flame -o -",
    "flame --svg -o -",
    "flame --folded -o -",
    "data convert --to-pprof -",
    "data convert --to-firefox -",
    "data convert --to-perfetto -",
];

/// Returns the file's bytes, unpacked.
fn content(scratch: &Scratch, format: &str, flags: &str) -> Vec<u8> {
    scratch.ok(&format!("ferf {format} {flags} | zcat -f > content"));
    std::fs::read(scratch.path("content")).unwrap()
}

fn has(content: &[u8], part: impl AsRef<[u8]>) -> bool {
    content.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

/// Returns every cell of a dataset that has only this recording.
fn dataset(scratch: &Scratch, flags: &str) -> String {
    let script = r#"import duckdb, glob; [print(duckdb.read_parquet(file).fetchall()) for file in glob.glob("fleet/*/*/*/*/*")]"#;
    let python = using(&needs::duckdb());
    scratch.out(&format!(
        "rm -rf fleet; ferf data convert --to-parquet fleet {flags}; {python} python -c '{script}'"
    ))
}

#[test]
fn the_programs_arguments_are_there_only_on_request() {
    needs!(Events, DuckDb);
    let scratch = with_calls();
    let command = "sh -c './calls tree 20' -- --password=HUNTER2";
    scratch.ok(&format!("ferf record -q -g -e cpu-clock:u -o perf.data {command}"));
    for format in FORMATS {
        assert!(!has(&content(&scratch, format, ""), "HUNTER2"), "{format}");
    }
    for format in [FORMATS[0], FORMATS[1], FORMATS[3], FORMATS[4]] {
        assert!(has(&content(&scratch, format, "--show-arguments"), "HUNTER2"), "{format}");
    }
    let [plain, asked] = ["", "--show-arguments"].map(|flags| dataset(&scratch, flags));
    assert!(plain.contains("'sh')") && !plain.contains("HUNTER2") && asked.contains("HUNTER2"), "{plain}");
    let title = |flags| {
        scratch
            .out(&format!("ferf flame -e cpu-clock:u -o - {flags} {command} | grep -o '\"title\":\"[^\"]*'"))
    };
    assert_eq!(title(""), "\"title\":\"sh\n");
    assert!(title("--show-arguments").contains("HUNTER2"));
}

#[test]
fn the_program_is_found_by_the_recorders_grammar() {
    for (line, program) in [
        ("perf record -g -F 99 ./app -- secret", "./app"),
        ("perf --buildid-dir record record -o record -- app record secret", "app"),
        ("ferf --no-pager sched record -k 1 app secret", "app"),
        ("ferf trace --no-strings record -m 8 app secret", "app"),
        ("ferf flame --keep x app secret", "app"),
        ("perf mem record -p app secret", "app"),
        ("perf c2c record -u -- -F 99 app secret", "app"),
        ("perf record --flag-of-the-future app secret", ""),
        ("perf record -a", ""),
    ] {
        let mut trace = Trace::new("6.1", 1, &[("demo:tick", "int n", r#""""#)], &[]);
        trace.features.push(Feature::CommandLine(line.split(' ').map(str::to_owned).collect()));
        trace.hit(10, 0, 7, "tick", "1");
        let profile = trace.finish().out("ferf data convert --to-firefox -");
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&profile).unwrap()["meta"]["arguments"],
            program,
            "{line}"
        );
    }
}

#[test]
fn no_frame_field_or_event_has_a_kernels_address() {
    needs!(DuckDb);
    const HEAP: u64 = 0xffff_8880_1234_5678;
    let (named, unnamed, unmapped) = (KERNEL + 0x123, KERNEL + 0x8_0456, 0xffff_ffff_c012_3456);
    let fields = "void * site; void * object; u64 cookie; long result; long error; u8 bytes[16]; __data_loc char[] text";
    let mut trace =
        Trace::new("6.1", 1, &[("probe:p_0xffffffff81000123", fields, r#""""#)], &[named, unnamed, unmapped]);
    trace.hit(
        10,
        0,
        7,
        "p_0xffffffff81000123",
        &format!("{named} {HEAP} {HEAP} {HEAP} -22 plain at:{HEAP:x}"),
    );
    let scratch = trace.finish();
    let symbols = [(0, "_text"), (0x100, "known"), (0x200, "_etext")]
        .map(|(at, name)| format!("{:x} T {name}\n", KERNEL + at));
    std::fs::write(scratch.path("kallsyms"), symbols.concat()).unwrap();
    let varint = |value: u64| {
        (0..10).map(|at| (value >> (7 * at)) as u8 & 0x7f | u8::from(at < 9) << 7).collect::<Vec<_>>()
    };
    let mut contents = Vec::from(FORMATS.map(|format| content(&scratch, format, "--kallsyms kallsyms")));
    contents.push(dataset(&scratch, "--kallsyms kallsyms").into());
    for (content, format) in contents.iter().zip(FORMATS.into_iter().chain(["parquet"])) {
        assert!(has(content, "known"), "{format}");
        for address in [KERNEL, named, unnamed, unmapped, HEAP] {
            let texts = [format!("{address:x}"), address.to_string(), (address as i64).to_string()];
            let forms = texts
                .map(String::into_bytes)
                .into_iter()
                .chain([address.to_le_bytes().into(), varint(address)]);
            assert_eq!(forms.filter(|form| has(content, form)).count(), 0, "{address:x} in {format}");
        }
    }
    let perfetto = &contents[5];
    assert!(
        has(perfetto, "known+0x23") && has(perfetto, "at:[hidden]") && has(perfetto, varint(-22i64 as u64))
    );
}

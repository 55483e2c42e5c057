//! `inject --aslr`: the same profile, without any of its addresses.

use std::ops::Range;

use ferf_abi::Endian;
use ferf_testkit::stacks::{WAYS, assert_callers, stacks};
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::jit::{FAST, WITH_MAP, names, with_jit};
use crate::{PERF_RECORD, WRITES, count, scratch, with_calls, with_counted, with_stacks};

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("`{text}`"))
}

/// Returns the mappings of `perf.data` that are too high to be mistaken for other numbers.
fn mapped(scratch: &Scratch) -> Vec<Range<u64>> {
    let text = scratch.out("ferf script --show-mmap-events -G -F tid");
    let ranges = text.lines().filter_map(|line| {
        let (start, rest) = line.split_once(": [0x")?.1.split_once('(')?;
        Some(hex(start)..hex(start).saturating_add(hex(rest.split_once(')')?.0)))
    });
    ranges.filter(|range| range.start >> 40 != 0).collect()
}

/// Returns the numbers in `file` that lie in one of `ranges`: its words, and the varints and words of its stored names.
fn addresses_in(scratch: &Scratch, file: &str, ranges: &[Range<u64>]) -> Vec<u64> {
    let bytes = std::fs::read(scratch.path(file)).unwrap();
    let mut numbers = Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)));
    if let Some((before, size)) = bytes.strip_suffix(b"ferfname").and_then(<[u8]>::split_last_chunk) {
        let packed = &before[before.len() - u64::from_le_bytes(*size) as usize..];
        std::fs::write(scratch.path("names.zst"), packed).unwrap();
        scratch.ok("zstd -qdf names.zst");
        let names = std::fs::read(scratch.path("names")).unwrap();
        numbers.extend(names.windows(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap())));
        numbers.extend((0..names.len()).filter_map(|at| {
            let last = names[at..].iter().take(10).position(|byte| byte & 0x80 == 0)?;
            Some(
                names[at..=at + last]
                    .iter()
                    .rev()
                    .fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)),
            )
        }));
    }
    numbers.retain(|number| ranges.iter().any(|range| range.contains(number)));
    numbers
}

#[track_caller]
fn assert_hidden(scratch: &Scratch) {
    let ranges = mapped(scratch);
    assert!(addresses_in(scratch, "perf.data", &ranges).len() > 10);
    assert_eq!(addresses_in(scratch, "copy", &ranges), [0; 0]);
}

/// Returns the frames of each sample without their addresses. A module without a build id is known only by where it was
/// loaded, so the frames of modules go by their object.
fn frames(scratch: &Scratch, script: &str) -> Vec<String> {
    let text = scratch.out(&format!("{script} -F ip,sym,symoff,dso"));
    let without_address = |line: &str| {
        let (name, object) = line.trim().split_once(' ')?.1.rsplit_once(" (")?;
        let is_module =
            object.contains(".ko") || (object.starts_with('[') && !object.starts_with("[kernel."));
        Some(format!("{} {object}", if is_module { "" } else { name }))
    };
    text.lines().filter_map(without_address).collect()
}

#[test]
fn every_frame_keeps_its_name_and_no_address_is_left() {
    needs!(Perf, Program("zstd"));
    let scratch = with_calls();
    let workload =
        "-e cpu-clock -g -d --user-regs=sp -o recorded sh -c './calls tree 60; ./calls tree 20 & wait'";
    for record in ["ferf record -z", PERF_RECORD] {
        scratch.ok(&format!("{record} {workload}; ferf inject -i recorded -o perf.data"));
        assert_eq!(scratch.ok("ferf inject --aslr -i recorded -o copy").err, "");
        assert_hidden(&scratch);
        assert!(!scratch.out("ferf evlist -v -i copy").contains("REGS_USER"));
        // On arm64, the caller of a leaf function is in a register.
        let depth = if cfg!(target_arch = "x86_64") { "--no-inline" } else { "-G" };
        let shown = |script: &str| frames(&scratch, &format!("{script} {depth}"));
        assert!(shown("ferf script").iter().any(|name| name.starts_with("leaf")));
        assert_eq!(shown("ferf script -i copy"), shown("ferf script"));
        assert_eq!(shown("perf script --symbols leaf -i copy"), shown("perf script --symbols leaf"));
        let piped = "ferf inject -i perf.data";
        assert_eq!(
            shown(&format!("{piped} | ferf inject --aslr | ferf script")),
            shown(&format!("{piped} | ferf script"))
        );
    }
}

#[test]
fn the_copy_does_not_depend_on_where_anything_was() {
    let scratch = scratch();
    let runs: [(&str, [u64; 3]); 2] = [
        ("a", [0x5581_0000_0000, 0x7f00_0001_0000, 0x7f00_0002_0000]),
        ("b", [0x7ffe_0000_3000, 0x2000_0000_0000, 0x55aa_0000_0000]),
    ];
    for (name, [program, library, generated]) in runs {
        let mut file = Fabricator::new(&scratch.path(name), Endian::Swapped, false, None);
        // A child's records can be stored before its parent's.
        file.sample(5, 8, 0, 1, &[library + 0x123, program + 0x456, program - 0x999]);
        file.mmap(6, 8, library, "/gone/other");
        file.sample(7, 8, 0, 1, &[library + 0x123, generated + 0x789]);
        file.mmap(1, 7, program, "/gone/program");
        file.mmap(2, 7, library, "/gone/library");
        file.mmap(3, 7, generated, "//anon");
        file.fork(4, 7, 8);
        file.finish();
        scratch.ok(&format!("ferf inject --aslr -i {name} -o {name}.copy"));
    }
    scratch.ok("cmp a.copy b.copy");
    let objects = |file: &str| {
        let text = scratch.out(&format!("ferf script -F ip,dso -i {file}"));
        Vec::from_iter(text.split_whitespace().filter(|word| word.starts_with('(')).map(str::to_owned))
    };
    assert_eq!(
        objects("a.copy"),
        ["(/gone/library)", "(/gone/program)", "([unknown])", "(/gone/other)", "(/tmp/perf-7.map)"]
    );
    assert_eq!(objects("a.copy"), objects("a"));
}

#[test]
fn generated_code_keeps_the_names_of_its_map_or_of_its_injected_dump() {
    needs!(Events, Program("zstd"));
    let scratch = with_jit();
    scratch.ok(&format!("ferf record -N -o perf.data {FAST} {WITH_MAP} slow"));
    assert_eq!(scratch.ok("ferf inject --aslr -i perf.data -o copy").err, "");
    assert!(names(&scratch, "ferf script").len() > 15);
    assert_eq!(names(&scratch, "ferf script -i copy"), names(&scratch, "ferf script"));
    assert_hidden(&scratch);
    assert!(
        scratch
            .ok("ferf inject --aslr -i perf.data | cat > piped")
            .err
            .contains("map has no names in the copy")
    );

    scratch.ok(&format!("ferf record -N -o perf.data {FAST} ./jit dump"));
    assert!(scratch.ok("ferf inject --aslr -i perf.data -o copy").err.contains("add --jit"));
    assert_hidden(&scratch);
    assert_eq!(scratch.ok("ferf inject --aslr --jit -i perf.data -o copy").err, "");
    assert_eq!(names(&scratch, "ferf script -i copy"), names(&scratch, "ferf script"));
    assert_hidden(&scratch);
}

#[test]
fn copied_stacks_are_left_out_unless_they_are_converted() {
    needs!(Events, Program("zstd"));
    let scratch = with_stacks("");
    scratch.ok("ferf record -N -e cpu-clock:u -F 500 --call-graph dwarf -o perf.data ./stacks tree 100");
    let said = scratch.ok("ferf inject --aslr -i perf.data -o copy").err;
    let samples = count(&scratch, "ferf", "perf.data");
    assert!(said.contains(&format!("{samples} samples of `cpu-clock:u` are left out")), "{said}");
    assert_hidden(&scratch);
    scratch.ok("ferf inject --aslr --convert-callchain -i perf.data -o copy");
    assert_callers(&stacks(&scratch, "ferf script --no-inline -i copy"), "spin", WAYS[0].2, 10);
    assert_hidden(&scratch);
}

#[test]
fn a_breakpoints_address_is_gone_from_the_event_and_the_command_line() {
    needs!(Events);
    let scratch = with_counted();
    // `true` never reaches the breakpoint, and the header has its address all the same.
    scratch.ok(&format!(
        "ferf record -N -o perf.data -e {WRITES} true; ferf inject --aslr -i perf.data -o copy"
    ));
    let address = format!("{:x}", hex(&scratch.out("cat address")));
    let described =
        |file: &str| scratch.out(&format!("ferf evlist -v -i {file}; ferf report --header-only -i {file}"));
    assert!(described("perf.data").contains(&address) && !described("copy").contains(&address));
}

//! The flags that name the recorded kernel's files.

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Endian, Kind, SampleId};
use ferf_testkit::{Fabricator, Scratch};

use crate::with_calls;

const TEXT: u64 = 0xffff_ffff_9a20_0000;
const IN_START_UP_CODE: u64 = TEXT + 0x20_0010;

/// Makes a recording of another machine's kernel, with one sample inside its mapping and one beyond that.
fn with_kernel() -> Scratch {
    let scratch = with_calls();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    let sample_type = field::TID | field::TIME | field::ID | field::CPU;
    let attr = &Attr { sample_type, flags: flag::SAMPLE_ID_ALL, ..Attr::new(pmu::SOFTWARE, 0) };
    SidebandWriter { encoder: &mut file.records, attr, who: SampleId::ZERO }.mmap(&Mmap {
        mode: CpuMode::Kernel,
        pid: -1,
        tid: 0,
        start: TEXT,
        len: 0x10_0000,
        pgoff: TEXT,
        identity: FileIdentity::PathOnly,
        prot: protection::EXEC,
        flags: 0,
        path: b"[kernel.kallsyms]_text",
    });
    for address in [TEXT + 0x1010, IN_START_UP_CODE] {
        file.records
            .record(Kind::SAMPLE, CpuMode::Kernel as u16, |e| _ = e.words([address, 0, 1000, 1, 0, 1, 0]));
    }
    file.finish();
    let symbols = [
        (0, "_text"),
        (0x1000, "schedule"),
        (0x10_0000, "_etext"),
        (0x20_0000, "start_kernel"),
        (0x20_1000, "_end"),
    ];
    let lines = symbols.map(|(offset, name)| format!("{:x} T {name}\n", TEXT + offset));
    std::fs::write(scratch.path("kallsyms"), lines.concat()).unwrap();
    scratch
}

#[test]
fn aslr_moves_the_kernel_with_the_code_that_only_kallsyms_knows_of() {
    let scratch = with_kernel();
    for (flags, last) in [("--kallsyms kallsyms", "start_kernel+0x10"), ("--ignore-vmlinux", "[unknown]")] {
        scratch.ok(&format!("ferf inject --aslr {flags} -i perf.data -o copy"));
        let text =
            scratch.out("ferf script --kallsyms kallsyms -i copy -G -F ip,sym,symoff --show-mmap-events");
        let names = text.lines().skip(1).filter_map(|line| line.split_whitespace().nth(1));
        assert_eq!(Vec::from_iter(names), ["schedule+0x10", last]);
        assert!(!text.contains("ffffffff9a"), "{text}");
    }
    assert!(
        scratch.ok("ferf inject --kallsyms kallsyms -i perf.data -o copy").err.contains("matters only with")
    );
    scratch.fails("ferf inject --aslr --kallsyms absent -i perf.data -o copy", 255, "--kallsyms absent");
}

#[test]
fn the_kernel_gets_the_id_of_the_vmlinux_that_is_named() {
    let scratch = with_kernel();
    let id = scratch.out("readelf -n calls | sed -n 's/.*Build ID: //p'");
    let listed = |flags: &str| {
        scratch.out(&format!("ferf inject -b {flags} -i perf.data -o copy; ferf buildid-list -i copy"))
    };
    assert!(listed("-k calls").contains(&format!("{} [kernel.kallsyms]", id.trim())));
    assert!(!listed("").contains(id.trim()));
}

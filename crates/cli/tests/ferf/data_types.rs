//! Which types and members instructions access: `annotate --data-type`, `--code-with-type`, and the keys of `report`.
#![cfg(target_arch = "x86_64")]

use ferf_abi::Endian;
use ferf_testkit::output::words;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{json_rows, same_output, scratch};

/// Makes a recording with one sample on each instruction of these functions that has an operand in memory.
fn sampled(compiler: &str, functions: &[&str]) -> Scratch {
    let scratch = scratch();
    let source = needs::checked_out("crates/dev/testkit/programs/members.c");
    scratch.ok(&format!("{compiler} -Wl,--build-id '{}' -o members", source.display()));
    let base = if compiler.contains("-no-pie") { 0 } else { 0x40_0000 };
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.comm(1, 10, "members");
    file.mmap(2, 10, 0x40_0000, scratch.path("members").to_str().unwrap());
    for (function, period) in functions.iter().zip(1..) {
        let listing = scratch.out(&format!("objdump --no-show-raw-insn --disassemble={function} members"));
        for (address, _) in
            listing.lines().filter_map(|line| line.split_once(":\t")).filter(|(_, text)| text.contains('('))
        {
            file.sample(3, 10, 0, period, &[base + u64::from_str_radix(address.trim(), 16).unwrap()]);
        }
    }
    file.finish();
    scratch
}

#[test]
fn each_access_has_its_member_however_it_was_compiled() {
    needs!(Clang);
    let wanted = [
        ("key", "node_t +0x8 (key)"),
        ("nested", "node_t +0x10 (in.tag)"),
        ("through_two_pointers", "struct node +0x48 (far)"),
        ("global", "struct settings +0x8 (level)"),
    ];
    for compiler in [
        "gcc -g -O0",
        "gcc -g -O2 -no-pie",
        "gcc -gdwarf-4 -O0 -fomit-frame-pointer",
        "clang -g -O0",
        "clang -g -O2",
    ] {
        let scratch = sampled(compiler, &wanted.map(|(function, _)| function));
        let rows = json_rows(&scratch, "-s symbol,typeoff");
        for (function, member) in wanted {
            assert!(
                rows.iter().any(|row| row["symbol"] == function && row["typeoff"] == member),
                "{compiler}: {function}: {rows:?}"
            );
        }
        assert!(rows.iter().all(|row| row["typeoff"] != "(unknown)"), "{compiler}: {rows:?}");
    }
}

#[test]
fn what_a_union_or_a_void_pointer_leads_to_is_not_guessed() {
    let scratch = sampled("gcc -g -O1", &["of_a_union", "untyped"]);
    let rows = json_rows(&scratch, "-s symbol,type");
    let mut found =
        Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["symbol"], row["type"]).replace('"', "")));
    found.sort();
    assert_eq!(found, ["of_a_union (unknown)", "of_a_union node_t", "untyped (unknown)"]);
    let text = scratch.out("ferf annotate --data-type --type-stat --insn-stat");
    assert!(text.contains("total 3, ok 1 (33.3%), bad 2 (66.7%)") && text.contains(" 2 : no_var"), "{text}");
    assert!(words(&text).iter().any(|line| line == "mov : 1 1"), "{text}");
    let bare = sampled("gcc -O1", &["key"]);
    let ran = bare.ok("ferf annotate --data-type --type-stat");
    assert!(ran.out.contains("1 : no_dbginfo") && ran.err.contains("build with -g"), "{ran:?}");
}

#[test]
fn types_are_listed_as_in_perf() {
    needs!(Perf);
    let scratch = sampled("gcc -g -O1 -no-pie", &["key", "nested"]);
    for flags in ["--data-type", "--data-type=node_t -n", "--data-type --show-total-period"] {
        same_output(&scratch, &format!("annotate --stdio {flags}"));
    }
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        words(&scratch.out(&format!("{tool} report -q -g none --no-children -s type,typeoff,typecln")))
    });
    assert_eq!(ferf, perf);
    for tool in ["ferf", "perf"] {
        let text = scratch.out(&format!("{tool} annotate --stdio --code-with-type nested"));
        assert!(text.contains("0x10(%rdi),%eax\t\t# data-type: node_t +0x10 (in.tag)\n"), "{tool}: {text}");
    }
    assert!(scratch.ok("ferf annotate --data-type=absent").err.contains("accesses the type 'absent'"));
}

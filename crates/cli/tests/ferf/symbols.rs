//! Names for addresses.

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, needs};

use crate::{DROP_NAMES, PERF_RECORD, json_rows, same_rows, samples_of, scratch, with_calls};

#[test]
fn a_known_call_tree_is_found() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -g -o perf.data ./calls tree 500");
    let rows = json_rows(&scratch, "");
    let children = |name: &str| {
        rows.iter().find(|row| row["symbol"] == name).unwrap()["counts"][0]["children_percent"]
            .as_f64()
            .unwrap()
    };
    assert!(children("main") > 90.0 && children("leaf") > 90.0);
    assert!((2.0..4.5).contains(&(children("heavy") / children("light"))));
}

#[test]
fn plt_stubs_have_the_names_that_objdump_gives_them_however_they_are_linked() {
    let scratch = scratch();
    let hardened = if cfg!(target_arch = "x86_64") { "-fcf-protection -Wl,-z,ibtplt" } else { "" };
    for flags in ["", "-no-pie", "-Wl,-z,now", hardened] {
        scratch.compile("calls.c", flags);
        let stubs = scratch.out(
            r"objdump -dF calls | sed -n 's/^[0-9a-f]* <\(\w*@plt\)> (File Offset: 0x\(.*\)):$/\1 \2/p'",
        );
        let start = scratch.out(r#"objdump -h calls | awk '$2 == ".plt" { print $2, $6 }'"#);
        let (names, offsets): (Vec<&str>, Vec<&str>) =
            start.lines().chain(stubs.lines()).filter_map(|line| line.split_once(' ')).unzip();
        let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
        file.mmap(1, 1, 0x10000, scratch.path("calls").to_str().unwrap());
        let addresses: Vec<u64> =
            offsets.iter().map(|offset| 0x10004 + u64::from_str_radix(offset, 16).unwrap()).collect();
        file.sample(2, 1, 0, 1, &addresses);
        file.finish();
        assert!(names[0] == ".plt" && names.contains(&"getppid@plt"), "{flags}");
        let frames = scratch.out("ferf script -F ip,sym");
        assert_eq!(frames.split_whitespace().skip(1).step_by(2).collect::<Vec<_>>(), names, "{flags}");
    }
}

#[test]
fn cpp_names_equal_perfs() {
    needs!(Perf);
    let scratch = scratch();
    scratch.compile("names.cpp", "");
    scratch.ok(&format!("{PERF_RECORD} -g -o perf.data ./names"));
    same_rows(&scratch, "-g folded,0 --no-inline --no-demangle");
    // Built without libbfd, perf adds return types and parameters.
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| scratch.out(&format!("{tool} script --no-inline --dsos names -F ip,sym")));
    for (ours, theirs) in ferf.lines().zip(perf.lines()).filter(|(ours, _)| !ours.contains("@plt")) {
        let Some((address, name)) = ours.trim().split_once(' ') else { continue };
        assert!(
            theirs.trim().starts_with(address) && theirs.contains(name) && !name.ends_with(" const"),
            "{ours}\n{theirs}"
        );
    }
    let name = "shapes::Grid<unsigned char, 4096ul>::each<main::{lambda(unsigned char)#1}>";
    assert!(samples_of(&json_rows(&scratch, &format!("--symbols '{name}'")), "symbol", name) > 0);
}

#[test]
fn rust_names_have_no_hashes() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -F 10000 -g -o inner ./calls && ferf record -N -F 10000 -o perf.data ferf report -D -i inner > /dev/null");
    let symbols = scratch.out("ferf report -q -F sym --dsos ferf");
    assert!(
        symbols.contains("ferf_tools::") && !symbols.contains("_ZN") && !symbols.contains("::h0"),
        "{symbols}"
    );
}

#[test]
fn a_rebuilt_binary_is_never_used_in_any_form() {
    needs!(Events);
    for flags in
        ["-o perf.data", "-z -o perf.data", "-o - > perf.data", "--no-buildid-mmap -z -o - > perf.data"]
    {
        let scratch = with_calls();
        scratch.ok(&format!("ferf record -N {flags} ./calls tree 50; mkdir -p root$PWD; cp calls root$PWD"));
        scratch.compile("calls.c", "-O1");
        if !flags.contains("-o -") {
            scratch.ok(&format!("{DROP_NAMES} perf.data"));
        }
        let ran = scratch.ok("ferf report");
        assert!(!ran.out.contains("leaf") && ran.err.contains("calls is another build"), "{flags}: {ran:?}");
        assert!(scratch.out("ferf report --symfs root").contains("[.] leaf"), "{flags}");
    }
}

#[test]
fn a_binary_that_is_replaced_while_it_is_recorded_keeps_both_build_ids() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("mv calls first");
    scratch.compile("calls.c", "-Dleaf=other_leaf");
    scratch.ok("ferf record -N -o perf.data sh -c 'cp first app; ./app tree 100; rm app; cp calls app; ./app tree 100'");
    scratch.ok(&format!("{DROP_NAMES} perf.data"));
    let rows = json_rows(&scratch, "--dsos app");
    assert!(samples_of(&rows, "symbol", "other_leaf") > 0 && samples_of(&rows, "symbol", "leaf") == 0);
    assert!(rows.iter().any(|row| row["symbol"].is_null()));
}

#[test]
fn the_cache_keeps_a_deleted_binary_for_ferf_and_for_perf() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok("ferf record -N -o perf.data ./calls tree 20 && test ! -e .debug");
    scratch.ok("ferf record -o perf.data ./calls tree 50 && rm calls");
    scratch.ok(&format!("{DROP_NAMES} perf.data"));
    for tool in ["ferf", "perf"] {
        assert!(scratch.out(&format!("{tool} report --stdio")).contains("[.] leaf"), "{tool}");
    }
}

#[test]
fn a_stripped_binary_gets_its_names_from_the_debug_file_with_its_build_id() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(
        "id=$(readelf -n calls | sed -n 's/.*Build ID: //p'); debug=root/usr/lib/debug/.build-id/${id:0:2}; mkdir -p $debug root$PWD
         objcopy --only-keep-debug calls $debug/${id:2}.debug; strip calls; cp calls root$PWD; ferf record -N -o perf.data ./calls tree 50",
    );
    assert!(!scratch.out("ferf report").contains("[.] leaf"));
    assert!(scratch.out("ferf report --symfs root").contains("[.] leaf"));
}

#[test]
fn the_kernel_and_the_vdso_have_names_and_a_moved_kernel_keeps_them() {
    needs!(Events, Root);
    let scratch = with_calls();
    scratch.ok("ferf record -N -g -o perf.data ./calls outside 300");
    let rows = json_rows(&scratch, "");
    let named = |dso: &str, part: &str| {
        rows.iter()
            .any(|row| row["dso"] == dso && row["symbol"].as_str().is_some_and(|name| name.contains(part)))
    };
    assert!(named("[kernel.kallsyms]", "getppid") && named("[vdso]", "clock_gettime"));

    // The same kernel at another address, as after a reboot, in a file that went through Windows.
    let kallsyms = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let moved = kallsyms.lines().map(|line| {
        format!(
            "{:016x}{}\r\n",
            u64::from_str_radix(&line[..16], 16).unwrap().wrapping_add(1 << 21),
            &line[16..]
        )
    });
    std::fs::write(scratch.path("moved"), moved.collect::<String>()).unwrap();
    assert_eq!(scratch.out("ferf script --kallsyms moved"), scratch.out("ferf script"));
}

#[test]
fn a_vmlinux_names_the_kernel_wherever_it_was_loaded() {
    needs!(Events, Root);
    let scratch = with_calls();
    scratch.ok(
        "ferf record -B -o perf.data ./calls outside 100
         printf '.globl _text, _stext, everything\\n_text:\\n_stext: nop\\n.type everything, %%function\\neverything: nop\\n.size everything, 0x7000000\\n' > k.s
         gcc -nostdlib -static -Wl,-e,_text k.s -o vmlinux",
    );
    let rows = json_rows(&scratch, "-k vmlinux");
    assert!(samples_of(&rows, "symbol", "everything") > 0);
    assert_eq!(samples_of(&rows, "symbol", "everything"), samples_of(&rows, "dso", "[kernel.vmlinux]"));
}

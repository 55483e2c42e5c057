//! Finding probes, which changes nothing and so needs no guest.

use ferf_testkit::needs::{program, rustc};
use ferf_testkit::{Scratch, needs};

use crate::scratch;

/// Makes a directory with `oracle`, which is `perf probe` kept from mounting tracefs: it is told where a stand-in is.
fn with_oracle() -> Scratch {
    let scratch = scratch();
    scratch.ok(r#"mkdir tracing; printf 'type: s8/16/32/64, x8/16/32/64, string\nCreate/append/remove/show\n' > tracing/README
        printf '#!/bin/sh\nTRACEFS_PATH=$HOME/tracing exec perf probe "$@"\n' > bin/oracle; chmod +x bin/oracle"#);
    scratch
}

/// It compiles a copy, because what a compiler writes of a file depends on how its path relates to the current directory.
fn build(scratch: &Scratch, compiler: &str, source: &str) {
    let compiler = compiler.replace("rustc", &rustc());
    scratch.ok(&format!("rm -f app; cp {} .; {compiler} {source} -o app", program(source)));
}

/// Returns how many of `flags` perf has an answer for, which must be ferf's too.
#[track_caller]
fn agreeing(scratch: &Scratch, compiler: &str, flags: &[&str]) -> usize {
    let agrees = |flags: &&&str| {
        let perf = scratch.run(&format!("ulimit -c 0; oracle -x ./app {flags}"));
        if perf.status.success() {
            assert_eq!(scratch.out(&format!("ferf probe -x ./app {flags}")), perf.out, "{compiler}: {flags}");
        }
        perf.status.success()
    };
    flags.iter().filter(agrees).count()
}

#[test]
fn definitions_lines_and_variables_equal_perfs_for_gcc_and_clang() {
    needs!(Perf, Clang);
    let flags = [
        "-D 'isprime a'",
        "-D 'walk $vars' -D 'main $params'",
        "-D 'e=walk%return $retval' -D 'g:e=walk@probed.c'",
        "-D '*i*'",
        "--no-inlines -D '*i*'",
        "-D 'walk+1 %di x=%si:u32 +8(%di):u16'",
        "-D 'walk:4 a->b.c[2] a->first a->second a->b.colour a->next->numbers[1] a[1].depth'",
        "-D 'walk name:string a->b.label:string a->b.tag:string step:x step:s'",
        "-D 'walk;printf*'",
        "-D probed.c:38",
        "-D probed.c:57",
        "-D 'isprime:3 divisor'",
        "-D twice:3",
        "-D '%sdt_probed:walked'",
        "-L walk",
        "-L main:2+4",
        "-V walk -V main",
    ];
    for compiler in ["gcc -g", "gcc -gdwarf-4", "clang -g", "clang -gdwarf-4"] {
        for level in ["-O0", "-O2"] {
            let (scratch, compiler) = (with_oracle(), format!("{compiler} {level}"));
            build(&scratch, &compiler, "probed.c");
            // perf refuses every range of lines, and does not find `divisor` in GCC's optimized code.
            assert!(agreeing(&scratch, &compiler, &flags) >= flags.len() - 2, "{compiler}");
        }
    }
}

#[test]
fn definitions_equal_perfs_for_rustc_and_cpp() {
    needs!(Perf, Clang);
    let scratch = with_oracle();
    let common = ["-D area", "-D 'triple%return $retval'", "-D 'triple:2 tripled'"];
    build(&scratch, "rustc -g -C opt-level=0", "probed.rs");
    assert_eq!(agreeing(&scratch, "rustc -O0", &common), 3);
    build(&scratch, "rustc -g -C opt-level=2", "probed.rs");
    let more = ["-D 'area $params'", "-D 'area point->y'", "-D 'triple number'", "-D probed.rs:14"];
    assert_eq!(agreeing(&scratch, "rustc -O2", &[&common[..], &more].concat()), 7);
    for compiler in ["g++ -g -O0", "clang++ -g -O2"] {
        build(&scratch, compiler, "probed.cpp");
        assert_eq!(
            agreeing(
                &scratch,
                compiler,
                &["-D 'grown this->side by'", "--no-demangle -D e=_ZN6shapes4areaEi"]
            ),
            2
        );
    }
}

/// Returns each definition without its path.
fn defined(scratch: &Scratch, flags: &str) -> String {
    scratch.out(&format!("ferf probe -x ./app {flags} | sed 's| /[^:]*:| |'"))
}

#[test]
fn a_demangled_name_finds_each_function_that_nm_gives_it() {
    let scratch = scratch();
    let offsets =
        |name: &str| scratch.out(&format!("ferf probe -x ./app -D '{name}' | sed 's/.*:0x//' | sort"));
    let by_nm =
        |name: &str| scratch.out(&format!("nm -C app | grep -F '{name}' | sed 's/^0*//; s/ .*//' | sort"));
    for compiler in ["g++ -g -O0", "g++ -O0"] {
        build(&scratch, compiler, "probed.cpp");
        assert_eq!(offsets("shapes::area").lines().count(), 2);
        for (typed, whole) in [
            ("shapes::area", "::area("),
            ("Box::grown", "::grown("),
            ("same<int>", "::same<"),
            ("same", "::same<"),
        ] {
            assert_eq!(offsets(typed), by_nm(whole), "{compiler}: {typed}");
        }
        assert_eq!(
            scratch.out("ferf probe -x ./app -F 'shapes::* & !*area'"),
            "shapes::Box::grown\nshapes::same<int>\n"
        );
    }
    for mangling in ["", "-C symbol-mangling-version=v0"] {
        build(&scratch, &format!("rustc -g {mangling}"), "probed.rs");
        assert_eq!(defined(&scratch, "-D a=probed::geometry::area"), defined(&scratch, "-D a=area"));
    }
}

#[test]
fn the_way_that_debug_information_is_stored_changes_no_definition() {
    needs!(Clang);
    let (scratch, source) = (scratch(), program("probed.c"));
    let flags = "-D 'walk:4 a->b.high a->second total' -D twice -D 'probed.c;*sum+=*' -D 'isprime a'";
    build(&scratch, "gcc -g -O2", "probed.c");
    let expected = defined(&scratch, flags);
    assert!(expected.contains(":b11@3/32 ") && expected.lines().count() == 6, "{expected}");
    for making in [
        "gcc -gdwarf-4 -O2 $c -o app",
        "gcc -g -gz -O2 $c -o app",
        "gcc -g -O2 -gsplit-dwarf $c -o app",
        "gcc -gdwarf-4 -O2 -fdebug-types-section $c -o app",
        "gcc -g -O2 $c -o app; cp app twin; dwz -m shared app twin",
        "gcc -g -O2 $c -o app; objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink app.debug app",
    ] {
        scratch.ok(&format!("set -e; c={source}; {making}"));
        assert_eq!(defined(&scratch, flags), expected, "{making}");
    }
    build(&scratch, "gcc -g -O2 -flto", "probed.c");
    assert_eq!(defined(&scratch, "-D twice -D 'isprime a'").lines().count(), 3);
}

#[test]
fn sources_are_found_through_the_compilation_directory_or_with_s() {
    needs!(Clang);
    let scratch = scratch();
    scratch.ok(&format!(
        "mkdir -p build src; sed 's/$/\\r/' {} > src/probed.c; cd build; gcc -g ../src/probed.c -o ../app",
        program("probed.c")
    ));
    let expected = defined(&scratch, "-D probed.c:58");
    assert_eq!(
        defined(&scratch, "-D 'probed.c;return\\ sum*'").lines().count(),
        defined(&scratch, "-D probed.c:60").lines().count()
    );
    assert_eq!(
        defined(&scratch, "-D 'src/probed.c;*twice(a->b*)*' | head -1"),
        expected.lines().next().unwrap().to_owned() + "\n"
    );
    scratch.ok("mv src moved");
    scratch.fails("ferf probe -x ./app -L walk", 254, "give the directory of the sources with -s");
    assert!(
        scratch
            .out("ferf probe -x ./app -s moved -L walk")
            .contains("\n      3      int early = rand() % 5;\n")
    );
}

#[test]
fn what_cannot_be_probed_is_refused_with_its_cause() {
    needs!(Clang);
    let scratch = scratch();
    build(&scratch, "gcc -g -O2", "probed.c");
    for (flags, status, words) in [
        (
            "-D 'walk:9 step'",
            254,
            "it is optimized out\n   fix: the nearest lines that have it are walk:1, walk:2, walk:3",
        ),
        // perf gives `a->first` for this, which is the first step of the sum.
        ("-D 'twice half'", 254, "a probe cannot do the sums"),
        ("-D 'walk nmae'", 254, "did you mean `name`?"),
        ("-D 'walk a->frist'", 234, "did you mean `first`?"),
        ("-D 'walk a.b'", 234, "write `->b`"),
        ("-D 'walk step:string'", 234, "not a pointer to characters"),
        ("-D wlak", 254, "did you mean `walk`?"),
        ("-D total", 254, "it is a variable"),
        ("-D twice%return", 254, "inlined everywhere"),
        ("-D walk+9999", 254, "bigger than the size of walk"),
        ("-D probed.c:1", 254, "--line probed.c"),
        ("-D 0x1", 254, "is not in the code"),
        ("--max-probes 1 -D twice", 254, "--max-probes 2"),
        ("-D 'walk%return a'", 129, "`$retval`"),
        ("-D walk:3+4", 129, "exclude each other"),
        ("-D walk -x ./app", 129, "-x ./app has no probe after it"),
        ("-x /bin/sh -D walk", 129, "-x ./app has no probe after it"),
        ("-L walk -V walk", 129, "cannot be used with"),
        ("--cache -D walk", 129, "--cache"),
        ("-q -v -D walk", 234, "exclusive"),
    ] {
        scratch.fails(&format!("ferf probe -x ./app {flags}"), status, words);
    }
    scratch.fails("strip app; ferf probe -x ./app -L main", 254, "has no debug information");
    scratch.fails("ferf probe -x bin -D main", 129, "not an ELF file");
}

#[test]
fn each_program_applies_to_the_probes_after_it_and_markers_come_from_the_cache() {
    needs!(Clang);
    let scratch = scratch();
    scratch.compile("probed.c", "-g");
    scratch.compile("exact.c", "");
    let names =
        scratch.out("ferf probe -x probed -D main -D ' walk ' -x ./exact -D main | cut -d' ' -f1 | xargs");
    assert_eq!(names, "p:probe_probed/main p:probe_probed/walk p:probe_exact/main\n");
    scratch.fails("ferf probe -D sdt_exact:guarded", 254, "name the program with -x");
    scratch.ok("ferf buildid-cache -a exact");
    assert_eq!(scratch.out("ferf list sdt | xargs"), "sdt_exact:guarded [SDT event]\n");
    assert_eq!(scratch.out("ferf probe -D 'sdt_exact:*'"), scratch.out("ferf probe -x exact -D %guarded"));
}

#[test]
fn damaged_debug_information_never_panics() {
    needs!(Clang);
    let scratch = scratch();
    build(&scratch, "gcc -g -O2", "probed.c");
    let place = scratch
        .out("objdump -h app | awk '/debug_info/ { first = $6 } /debug_rnglists/ { print first, $6 }'");
    let [start, end] =
        [0, 1].map(|word| usize::from_str_radix(place.split_whitespace().nth(word).unwrap(), 16).unwrap());
    let (whole, mut seed, mut refused) = (std::fs::read(scratch.path("app")).unwrap(), 1u64, 0);
    for _ in 0..60 {
        let mut bytes = whole.clone();
        for _ in 0..12 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            bytes[start + (seed >> 33) as usize % (end - start)] = (seed >> 24) as u8;
        }
        std::fs::write(scratch.path("bad"), bytes).unwrap();
        let ran = scratch.run("for flags in '-L walk' '--range -V walk:4' '-D probed.c:38'; do ferf probe -x bad $flags; done; ferf probe -x bad -D 'walk $vars a->b.c[1]'");
        assert!(
            !ran.err.contains("panicked") && [0, 234, 254].contains(&ran.status.code().unwrap()),
            "{}",
            ran.err
        );
        refused += usize::from(!ran.status.success());
    }
    assert!(refused > 0);
}

#[test]
fn a_modules_names_are_demangled_on_request() {
    let scratch = scratch();
    scratch.ok(r#"echo 'char info[] __attribute__((section(".modinfo"))) = "name=m";
        void f(void) __asm__("_ZN4ring4pushEv"); void f(void) {}' | cc -c -x c - -o m.ko"#);
    assert_eq!(scratch.out("ferf probe -m ./m.ko -F '*push*'"), "_ZN4ring4pushEv\n");
    assert_eq!(scratch.out("ferf probe -m ./m.ko --demangle-kernel -F '*push*'"), "ring::push\n");
}

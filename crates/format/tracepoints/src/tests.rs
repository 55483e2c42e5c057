//! Formats written for the purpose. Expected values follow from C and the kernel's `printk-formats.rst`.

use ferf_abi::{Encoder, Endian};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Format, Kernel, KernelStrings, Machine, Unsupported, limits};

/// This kernel has the function `start` at 0x1000, and a string at 0x2000.
struct Imagined(KernelStrings);

impl Kernel for Imagined {
    fn symbol(&mut self, address: u64) -> Option<(&[u8], u64)> {
        (0x1000..0x1100).contains(&address).then(|| (&b"start"[..], address - 0x1000))
    }

    fn string(&self, address: u64) -> Option<&[u8]> {
        self.0.get(address)
    }
}

fn kernel() -> Imagined {
    Imagined(KernelStrings::parse("0x2000 : \"say \\\"hi\\\"\\n\"\nnonsense\n"))
}

const WIDE: Machine = Machine { endian: Endian::Native, wide: true };

const HEAD: &str = "name: demo\nID: 7\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;
\tfield:unsigned int bits;\toffset:4;\tsize:4;\tsigned:0;
\tfield:void * site;\toffset:8;\tsize:8;\tsigned:0;
\tfield:char comm[8];\toffset:16;\tsize:8;\tsigned:1;
\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:1;
\tfield:__rel_loc u16[] list;\toffset:28;\tsize:4;\tsigned:0;
\tfield:u8 id[16];\toffset:32;\tsize:16;\tsigned:0;
\tfield:__data_loc unsigned long[] cpus;\toffset:48;\tsize:4;\tsigned:0;
\tfield:__u8 peer[sizeof(struct sockaddr_in6)];\toffset:52;\tsize:28;\tsigned:0;
";

fn payload(machine: Machine) -> Vec<u8> {
    let mut e = Encoder::new(machine.endian);
    e.u16(7).u16(-2i16 as u16).u32(0x15).u64(0x1010).bytes(b"a b\0junk").u32(6 << 16 | 80).u32(6 << 16 | 54);
    e.bytes(&Vec::from_iter(0..16)).u32(8 << 16 | 92);
    e.u16(10).bytes(&[0, 80, 0, 0, 0, 9]).bytes(&1u128.to_be_bytes()).u32(3);
    e.bytes(b"/x\n\x1b\0\0").u16(1).u16(2).u16(300);
    if machine.wide {
        e.u64(1 << 32 | 0xb)
    } else {
        e.u32(0xb).u32(1)
    };
    e.out
}

fn format(print: &str, machine: Machine) -> Format {
    Format::parse(&format!("{HEAD}\nprint fmt: {print}\n"), machine).unwrap()
}

fn text(print: impl FnOnce(&mut Vec<u8>, &mut Imagined)) -> String {
    let mut out = Vec::new();
    print(&mut out, &mut kernel());
    String::from_utf8_lossy(&out).into_owned()
}

fn printed(print: &str, machine: Machine) -> String {
    text(|out, kernel| format(print, machine).print(out, &payload(machine), kernel))
}

const ARITHMETIC: &[(&str, &str)] = &[
    (r#""%d %d %d", 1 + 2 * 3 << 1 | 1, 7 - 2 - 1, REC->bits & (1 | 2 | 4)"#, "15 4 5"),
    (r#""%d %d %d %u", REC->small / 2, -7 % REC->small, REC->small >> 1, ~REC->bits >> 28"#, "-1 -1 -1 15"),
    (r#""%d %d %d", REC->small < 0, REC->small < 0u, REC->small < REC->bits"#, "1 0 0"),
    (r#""%d %d %d", !REC->bits, 0 && 1 / (REC->bits - 21), REC->bits || jiffies"#, "0 0 1"),
    (
        r#""%d %d %x %d", (u8)REC->small, (bool)REC->bits, (__force gfp_t)-1, (mine)(REC)->bits"#,
        "254 1 ffffffff 21",
    ),
    (r#""%zu %zu %zu", sizeof(u16), sizeof(REC->comm), sizeof REC->bits"#, "2 8 4"),
    (r#""%d %d %c", REC->id[REC->bits - 18], *(u8 *)(REC->id + 2), REC->small ? 'y' : 'n'"#, "3 2 y"),
    (r#""%d %d", ((u16 *)__get_rel_dynamic_array(list))[2], __get_dynamic_array_len(path)"#, "300 6"),
    (
        r#""%d %x %d", REC->bits ?: 4, __builtin_constant_p(REC->bits) ? 0 : __fswab16(REC->bits), 010"#,
        "21 1500 8",
    ),
    (
        r#""%d", ({ typeof(REC->bits) _a = (REC->bits); int _b = 9; _b = _b + 1; (_a) < _b ? _a : _b; })"#,
        "10",
    ),
];

const CONVERSIONS: &[(&str, &str)] = &[
    (r#""[%5d|%-5d|%05d|%+d|% d|%.3d|%.0d]", -2, -2, -2, 2, 2, 2, 0"#, "[   -2|-2   |-0002|+2| 2|002|]"),
    (
        r#""%#x %#x %#06X %#o %hhu %hd %llx 5%%", 255, 0, 255, 8, 257, 65535, -1LL"#,
        "0xff 0 0X00FF 010 1 -1 ffffffffffffffff 5%",
    ),
    (
        r#""[%*d|%*d|%.*s|%5s|%-5.2s]", 3, 1, -3, 1, 1, REC->comm, REC->comm, "xyz""#,
        "[  1|1  |a|  a b|xy   ]",
    ),
    (r#""a" "%s\t%s", "b" "c", __get_str(path)"#, "abc\t/x\\x0a\\x1b"),
    (r#""%s %s %s", (char *)0x2000, (char *)0x2001, NULL"#, "say \"hi\" 2001 (null)"),
    (r#""name="%s", %d", REC->comm, 1"#, "name=\"a b\", 1"),
    (
        r#""%p %p %pS %ps %pF %pf %pS", REC->site, 0, REC->site, REC->site, REC->site, REC->site, 5"#,
        "0x1010 (nil) start+0x10 start start+0x10 start 0x5",
    ),
    (
        r#""%pM %pMR %pm %pMF", REC->id, REC->id, REC->id, &REC->id[1]"#,
        "00:01:02:03:04:05 05:04:03:02:01:00 000102030405 01-02-03-04-05-06",
    ),
    (r#""%pI4 %pi4 %pI4l", REC->id, REC->id, REC->id"#, "0.1.2.3 000.001.002.003 3.2.1.0"),
    (
        r#""%pI6 %pI6c", REC->id, REC->id"#,
        "0001:0203:0405:0607:0809:0a0b:0c0d:0e0f 1:203:405:607:809:a0b:c0d:e0f",
    ),
    (r#""%pISc %pISpc %pISpfsc", REC->peer, REC->peer, REC->peer"#, "::1 [::1]:80 [::1]:80/9%3"),
    (
        r#""%pU %pUL", REC->id, REC->id"#,
        "00010203-0405-0607-0809-0a0b0c0d0e0f 03020100-0504-0706-0809-0A0B0C0D0E0F",
    ),
    (r#""%*phD %3phN %*pbl", 2, REC->id, REC->id, 64, __get_dynamic_array(cpus)"#, "00-01 000102 0-1,3,32"),
];

const HELPERS: &[(&str, &str)] = &[
    (
        r#""%s", __print_flags(REC->bits, "|", { 0, "none" }, { 1 | 4, "both" }, { 1, "one" }, { MINE, "?" })"#,
        "both|0x10",
    ),
    (r#""<%s>", __print_flags_u64(REC->bits & 2, ",", { 2, "two" }, { 0, ((void *)0) })"#, "<>"),
    (
        r#""%s %s", __print_symbolic(REC->small, { -2, "ENOENT" }, { -2, "again" }), __print_symbolic(3, { 1, "a" }, { }, { 3, "b" })"#,
        "ENOENT 0x3",
    ),
    (r#""%-6s|", REC->bits & 1 ? __print_symbolic(1, { TIMER_SOFTIRQ, "TIMER" }) : REC->comm"#, "TIMER |"),
    (r#""%s/%s", __print_hex(REC->id, 3), __print_hex_str(REC->id + 14, 99)"#, "00 01 02/0e0f"),
    (r#""%s", __print_array(__get_rel_dynamic_array(list), 3, sizeof(u16))"#, "1 2 300"),
    (r#""%s", __print_dynamic_array(list, 2)"#, "1 2 300"),
    (r#""%d", REC->ent.type == REC->common_type"#, "1"),
    (r#""%s %s", __get_bitmask(cpus), __get_cpumask(cpus)"#, "00000001,0000000b 00000001,0000000b"),
];

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for endian in [Endian::Native, Endian::Swapped] {
        for (wide, (print, expected)) in cases.iter().flat_map(|case| [(true, case), (false, case)]) {
            assert_eq!(printed(print, Machine { endian, wide }), *expected, "{print}, {endian:?}, {wide}");
        }
    }
}

#[test]
fn expressions_have_the_values_that_c_gives_them() {
    check(ARITHMETIC);
}

#[test]
fn conversions_are_those_of_printf_and_the_kernel() {
    check(CONVERSIONS);
}

#[test]
fn the_kernels_helpers_spell_out_flags_states_and_arrays() {
    check(HELPERS);
}

#[test]
fn a_long_is_as_wide_as_the_header_page_says() {
    for (size, expected) in [(4, "ffffffff 4"), (8, "ffffffffffffffff 8")] {
        let page = format!("\tfield: local_t commit;\toffset:8;\tsize:{size};\tsigned:1;\n");
        assert_eq!(printed(r#""%lx %d", -1L, sizeof(long)"#, Machine::of(Endian::Native, &page)), expected);
    }
}

#[test]
fn what_cannot_be_known_is_a_question_mark() {
    check(&[(
        r#""%d %lu %d %d.", 1 / (REC->bits - 21), jiffies - REC->bits, REC->id[16], 1 << 99"#,
        "? ? ? ?.",
    )]);
    let format = format(r#""%d %p %s", REC->bits, REC->site, __get_str(path)"#, WIDE);
    assert_eq!(text(|out, kernel| format.print(out, &payload(WIDE)[..12], kernel)), "21 ? ?");
}

#[test]
fn a_format_that_cannot_be_compiled_gives_pairs() {
    let doubling: String = (0..60).map(|_| "a = a + a; ").collect();
    for (print, why) in [
        (r#""%s", decode(REC->bits)"#.to_owned(), Unsupported::Function("decode".into())),
        (r#""%d", REC->gone"#.to_owned(), Unsupported::Field("gone".into())),
        (r#""%d %d", 1"#.to_owned(), Unsupported::Operand),
        (r#""%s", REC->bits == MINE ? "a" : "b""#.to_owned(), Unsupported::Name),
        (r#""%d", (1"#.to_owned(), Unsupported::Syntax),
        (format!(r#""{}""#, "x".repeat(limits::SOURCE)), Unsupported::TooLarge),
        (String::new(), Unsupported::Syntax),
        (format!(r#""%d", {}1"#, "(".repeat(10_000)), Unsupported::TooLarge),
        (format!(r#""%d", {}1"#, "1 ? 1 : ".repeat(10_000)), Unsupported::TooLarge),
        (format!(r#""%d", {}1"#, "REC->bits + ".repeat(10_000)), Unsupported::TooLarge),
        (format!(r#""%d", ({{ int a = REC->bits; {doubling} a; }})"#), Unsupported::TooLarge),
    ] {
        assert_eq!(format(&print, WIDE).unsupported(), Some(&why));
        assert!(
            printed(&print, WIDE).starts_with("small=-2 bits=21 site=0x1010 comm=a b path=ARRAY[2f, 78, ")
        );
    }
}

#[test]
fn widths_and_lines_are_bounded() {
    assert_eq!(printed(r#""%99999999999d%.*d", 1, 1 << 30, 1"#, WIDE).len(), 2 * limits::WIDTH);
    let line = printed(&format!(r#""{}"{}"#, "%999d".repeat(1000), ", 1".repeat(1000)), WIDE);
    assert!((limits::TEXT..limits::TEXT + 999).contains(&line.len()));
}

#[test]
fn a_field_is_shown_as_the_word_after_its_name_or_else_raw() {
    let print = r#""comm=%s, bits=%s%s site: %pS", REC->comm,
        __print_flags(REC->bits, "|", { 21, "A" }), "+", REC->site"#;
    let (format, payload) = (format(print, WIDE), payload(WIDE));
    let field = |index, raw| text(|out, kernel| format.print_field(out, &payload, index, raw, kernel));
    assert_eq!([1, 2, 3, 4].map(|index| field(index, false)), ["-2", "A+", "0x1010", "a b"]);
    assert_eq!(field(2, true), "21");
}

/// This is a pattern for at most one character that means something in a format.
const STRAY: &str = r#"[-0-9(){}\[\]%*&?:;,"'\\<é\x1b lps]?"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_formats_and_payloads_give_harmless_text(
        case in prop::sample::select([ARITHMETIC, CONVERSIONS, HELPERS].concat()),
        edits in prop::collection::vec((any::<(bool, prop::sample::Index)>(), 0..3usize, STRAY), 0..4),
        flips in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..12),
        len in 0..200usize,
    ) {
        let mut parts = [HEAD, case.0].map(|part| part.as_bytes().to_vec());
        for ((in_print, at), removed, added) in edits {
            let part = &mut parts[usize::from(in_print)];
            let start = at.index(part.len() - removed);
            part.splice(start..start + removed, added.bytes());
        }
        let mut payload = payload(WIDE);
        for (at, byte) in flips {
            *at.get_mut(&mut payload) = byte;
        }
        payload.truncate(len);
        if let Some(format) = Format::parse(&String::from_utf8_lossy(&parts.join(&b"\nprint fmt: "[..])), WIDE) {
            let text = text(|out, kernel| {
                format.print(out, &payload, kernel);
                format.print_pairs(out, &payload, kernel);
                (0..format.fields.len()).for_each(|field| format.print_field(out, &payload, field, false, kernel));
            });
            prop_assert!(!text.contains(|c: char| c.is_control() && c != '\t' && c != '\n'), "{text:?}");
        }
    }
}

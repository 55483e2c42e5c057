//! The reader on a model of Python 3.11's memory. The tests of the binary run each real version.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::lines::Lines;
use super::*;
use crate::UNCONFIRMED;

const SIZE: usize = 8192;
const STACK: u64 = MODEL_START + SIZE as u64 - 512;

fn object(image: &mut MemoryImage, size: usize, fields: &[(u64, u64)]) -> u64 {
    let address = image.push(&vec![0; size]);
    fields.iter().for_each(|&(offset, value)| image.write(address + offset, &value.to_le_bytes()));
    address
}

/// Each of its four instructions is on the line after that of the one before.
fn code(image: &mut MemoryImage, name: &str, first_line: u64) -> u64 {
    let text = object(image, 64, &[(0, 1), (16, name.len() as u64), (32, 0x64)]);
    image.write(text + 48, name.as_bytes());
    let table = object(image, 48, &[(0, 1), (16, 12)]);
    image.write(table + 32, &[0x80 | 11 << 3, 0, 0].repeat(4));
    let fields =
        [(0, 1), (8, MODEL_CODE_TYPE), (16, 4), (72, first_line), (112, text), (128, text), (136, table)];
    object(image, 192, &fields)
}

/// In this process `main` has called `work`, which has called `callback` through C. At the sample's moment, the inner
/// activation was in `sampled`.
fn process(sampled: &str) -> Vec<u8> {
    process_called_by("main", 1, sampled)
}

/// Here `work` has another caller, or one that is at another of its instructions.
fn process_called_by(caller: &str, instruction: u64, sampled: &str) -> Vec<u8> {
    let image = &mut MemoryImage { start: MODEL_START, bytes: vec![0; 64] };
    let [main, work, callback, other] = [("main", 10), ("work", 20), ("callback", 30), ("other", 40)]
        .map(|(name, line)| code(image, name, line));
    let outermost = if caller == "main" { main } else { other };
    let mut frame = |code: u64, previous, is_entry: u64| {
        object(image, 80, &[(32, code), (48, previous), (56, code + 184 + 2), (68, is_entry)])
    };
    let first = frame(outermost, 0, 1);
    let second = frame(work, first, 0);
    let third = frame(callback, second, 1);
    image.write(first + 56, &(outermost + 184 + 2 * instruction).to_le_bytes());
    let thread = object(image, 160, &[(56, STACK), (152, 1)]);
    let interpreter = object(image, 24, &[(16, thread)]);
    image.bytes.resize(SIZE, 0);
    let inner = if sampled == "callback" { callback } else { other };
    let stack =
        [(8, third), (16, STACK + 256), (64, inner + 184 + 6), (256 + 8, second), (256 + 64, work + 184 + 4)];
    for (address, value) in stack
        .map(|(offset, value)| (STACK + offset, value))
        .into_iter()
        .chain([(MODEL_START + 40, interpreter)])
    {
        image.write(address, &value.to_le_bytes());
    }
    image.bytes.clone()
}

fn frames(bytes: &[u8]) -> Vec<String> {
    exercise(11, bytes).iter().map(|(host, name, line)| format!("{host} {name}:{line}")).collect()
}

#[test]
fn each_segment_goes_to_its_activation_with_the_line_of_the_samples_moment() {
    crate::keep_as_seed("cpython", &[&[11 - 9], &process("callback")[..]].concat());
    assert_eq!(frames(&process("callback")), ["0 callback:33", "1 work:22", "1 main:12"]);
}

#[test]
fn a_function_that_has_taken_the_sampled_ones_place_is_not_shown() {
    assert_eq!(frames(&process("other")), [&format!("0 {UNCONFIRMED}:0"), "1 work:22", "1 main:12"]);
}

/// Returns the outermost frame of the last sample. The states are `m`, `n` for `main`'s next line, and `o` for `other`.
fn caller_after(turns: &str) -> String {
    let state = |turn| {
        process_called_by(if turn == 'o' { "other" } else { "main" }, 1 + u64::from(turn == 'n'), "callback")
    };
    let states = Vec::from_iter(turns.chars().map(state));
    let (_, name, line) =
        exercise_in_turn(11, &Vec::from_iter(states.iter().map(Vec::as_slice))).pop().unwrap();
    format!("{name}:{line}")
}

#[test]
fn callers_that_take_turns_are_unconfirmed_and_one_that_stays_is_soon_shown() {
    let unconfirmed = format!("{UNCONFIRMED}:0");
    for turns in ["m".to_owned(), "mo".repeat(40), "mmmmoooo".repeat(10), "m".repeat(80) + "o"] {
        assert_eq!(caller_after(&turns), unconfirmed, "{turns}");
    }
    assert_eq!(caller_after(&("m".repeat(20) + "ooo")), "other:42");
    assert_eq!(caller_after(&("mo".repeat(5) + &"m".repeat(64))), "main:12");
}

#[test]
fn a_caller_that_calls_from_two_lines_in_turn_has_its_name_and_no_line() {
    assert_eq!(caller_after(&"mn".repeat(10)), "main:0");
}

#[test]
fn each_format_of_lines_can_go_backwards_and_leave_instructions_without_one() {
    let lines = |minor, table: &[u8]| [0, 2, 4, 6].map(|offset| Lines::parse(minor, table, 100).at(offset));
    assert_eq!(lines(9, &[0, 1, 4, -3i8 as u8]), [101, 101, 98, 98]);
    assert_eq!(lines(10, &[2, 1, 2, 0x80, 4, -3i8 as u8]), [101, 0, 98, 98]);
    // These are a short form, no location, and a change by -35 in two bytes.
    assert_eq!(lines(11, &[0x80, 0, 0x80 | 15 << 3, 0x80 | 13 << 3 | 1, 0x47, 1]), [100, 0, 65, 65]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_memory_gives_a_bounded_stack(
        minor in prop::sample::select(vec![9, 10, 11, 11, 11, 12]),
        changes in prop::collection::vec((0..320usize, 0..3u8, any::<u64>()), 1..24),
    ) {
        let mut bytes = process("callback");
        for (word, kind, random) in changes {
            let value = [random, random % 512, MODEL_START + random % 256 * 8][usize::from(kind)];
            let offset = if word < 256 { 8 * word } else { SIZE - 8 * (word - 255) };
            bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
        }
        prop_assert!(exercise(minor, &bytes).len() <= FrameList::MAX_FRAMES + 5);
    }
}

//! The expected values are those that `programs/go_table.S` states.

#![cfg(target_arch = "x86_64")]

use ferf_elf::{Elf, LinkAddress, Missing, Segment};
use ferf_testkit::{Scratch, needs};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::{GoTable, Scope, read_everything};

fn assembled(flags: &str) -> Vec<u8> {
    let scratch = Scratch::new("ferf");
    scratch.ok(&format!("cc -nostdlib -s {flags} {} -o program", needs::program("go_table.S")));
    std::fs::read(scratch.path("program")).unwrap()
}

fn table_of(file: Vec<u8>) -> Result<Option<GoTable>, Missing> {
    GoTable::of(&Elf::new(file.into()).unwrap())
}

fn text(scope: Scope) -> String {
    let (name, position) = (scope.inlined.unwrap_or(b"itself"), scope.position.unwrap());
    format!("{} {}:{}", name.escape_ascii(), position.file.escape_ascii(), position.line)
}

#[test]
fn both_layouts_give_names_lines_inlined_calls_and_frame_sizes() {
    for flags in ["-static", "-static -DGO_1_18", "-static-pie", "-static-pie -DGO_1_18 -DMERGED"] {
        let table = table_of(assembled(flags)).unwrap().unwrap();
        let functions = Vec::from_iter(table.functions());
        let names =
            Vec::from_iter(functions.iter().map(|function| function.name().escape_ascii().to_string()));
        assert_eq!(names, ["runtime.rt0_go", "main.main", "runtime.systemstack", "main.spin"], "{flags}");
        let [start, main, switch, spin] = functions[..] else { unreachable!() };
        assert!(start.is_outermost() && switch.writes_stack_pointer() && !main.is_outermost());
        assert_eq!([0, 1, 8].map(|distance| main.frame_size(main.entry + distance)), [0, 8, 32].map(Some));
        assert_eq!(
            Vec::from_iter(main.scopes(main.entry + 10).into_iter().map(text)),
            ["lib.inner /src/lib.go:7", "lib.outer /src/lib.go:3", "itself /src/main.go:11"],
            "{flags}"
        );
        assert_eq!(Vec::from_iter(main.lines().map(|(_, position)| position.line)), [10, 11, 3, 7, 12]);
        assert_eq!(table.function_at(spin.end() - 1).map(|function| function.entry), Some(spin.entry));
        assert!(table.function_at(spin.end()).or(table.function_at(start.entry - 1)).is_none());
    }
}

#[test]
fn an_unknown_magic_number_is_named_and_not_guessed_at() {
    assert_eq!(table_of(assembled("-static -DMAGIC=0xfffffff2")).err(), Some(Missing::GoTable(0xffff_fff2)));
}

#[test]
fn no_damage_makes_reading_panic() {
    let file = assembled("-static");
    assert!(read_everything(&file) > 20);
    let elf = Elf::new(file.clone().into()).unwrap();
    let places = [".gopclntab", ".noptrdata"].map(|name| elf.section(name).unwrap()).map(|section| {
        let start = Segment::unlink(&elf.segments(), LinkAddress(section.address)).unwrap().0 as usize;
        start..start + section.len()
    });
    let byte = prop_oneof![Just(0), Just(0xff), any::<u8>()];
    let changes = prop::collection::vec(
        (prop::sample::select(Vec::from_iter(places.into_iter().flatten())), byte),
        1..6,
    );
    let config = ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let outcome = TestRunner::new(config).run(&changes, |changes| {
        let mut damaged = file.clone();
        changes.into_iter().for_each(|(place, byte)| damaged[place] = byte);
        read_everything(&damaged);
        Ok(())
    });
    outcome.unwrap();
}

//! A small JVM made of bytes: a compiled method with another inlined, which an interpreted one has called.

use std::sync::Arc;
use std::time::Duration;

use ferf_unwind::{Arch, Snapshot};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::bytes::Stream;
use super::epoch::Epoch;
use super::image::IMAGE_START;
use super::layout::{self, Layout};
use super::method_cache::Methods;
use super::methods::{decode, lasting_name};
use super::read_hotspot_image;
use super::register::{RBP, RIP, RSP};
use super::tables::{EXPORTS, Tables};
use crate::{Functions, Memory, MemoryImage, Sample};

/// Each field takes a word, in this order.
const STRUCTURES: [(&str, &str); 19] = [
    ("CollectedHeap", "_total_collections"),
    ("GrowableArrayBase", "_len"),
    ("GrowableArray<int>", "- _data"),
    ("CodeHeap", "_memory - _segmap - _log2_segment_size"),
    ("VirtualSpace", "_low_boundary _high_boundary"),
    ("HeapBlock::Header", "_used"),
    ("CodeBlob", "_name _size _header_size _code_begin _code_end _frame_size _frame_complete_offset"),
    (
        "CompiledMethod",
        "- - - - - - - _method _scopes_data_begin _deopt_handler_begin _deopt_mh_handler_begin",
    ),
    (
        "nmethod",
        "- - - - - - - - - - - _compile_id _entry_bci _orig_pc_offset _stub_offset _metadata_offset \
         _scopes_pcs_offset _dependencies_offset",
    ),
    ("PcDesc", "_pc_offset _scope_decode_offset"),
    ("StubQueue", "_stub_buffer _queue_end"),
    ("InterpreterCodelet", "_size _description"),
    ("Method", "_constMethod"),
    ("ConstMethod", "_constants _constMethod_size _flags _code_size _name_index"),
    ("ConstantPool", "_pool_holder _length _source_file_name_index"),
    ("Klass", "_name _class_loader_data"),
    ("InstanceKlass", "- - _constants"),
    ("ClassLoaderData", "_class_loader _has_class_mirror_holder"),
    ("Symbol", "_length _body"),
];
const SIZES: [(&str, u64); 6] = [
    ("HeapBlock", 8),
    ("nmethod", 144),
    ("PcDesc", 16),
    ("ConstMethod", 40),
    ("ConstantPool", 24),
    ("ClassLoaderData", 16),
];

/// These are `push %rbp; sub $16, %rsp; call; push %rax; pop %rax; add $16, %rsp; pop %rbp; ret`.
const CODE: [u8; 18] =
    [0x55, 0x48, 0x83, 0xec, 16, 0xe8, 0, 0, 0, 0, 0x50, 0x58, 0x48, 0x83, 0xc4, 16, 0x5d, 0xc3];

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

struct Jvm(MemoryImage);

impl Jvm {
    fn words(&mut self, words: &[u64]) -> u64 {
        self.0.push(&bytes(words))
    }

    fn word_at(&self, address: u64) -> u64 {
        (&self.0 as &dyn Memory).u64(address).unwrap()
    }

    fn string(&mut self, text: &str) -> u64 {
        self.0.push(format!("{text}\0").as_bytes())
    }

    fn symbol(&mut self, text: &str) -> u64 {
        self.0.push(&[&bytes(&[text.len() as u64]), text.as_bytes()].concat())
    }

    /// Returns its address and that of its eight bytecodes. The last four are on the line after `line`.
    fn method(&mut self, name: &str, line: u8) -> (u64, u64) {
        let [class, name, file] = ["shop/Cart", name, "Cart.java"].map(|text| self.symbol(text));
        // A loader that is all zeros is the boot loader, or has been freed.
        let loader = self.words(&[0, 0]);
        let class = self.words(&[class, loader, 0]);
        let pool = self.words(&[class, 3, 2, 0, name, file]);
        self.0.write(class + 16, &bytes(&[pool]));
        let lines = u64::from_le_bytes([0xff, 0, 2 * line, 4 << 3 | 1, 0, 0, 0, 0]);
        let body = self.words(&[pool, 7, 1, 8, 1, 0, lines]);
        (self.words(&[body]), body + 40)
    }

    fn add_tables(&mut self, statics: &[(&str, &str, u64)]) {
        let mut entries = Vec::new();
        for (owner, fields) in STRUCTURES {
            let owner = self.string(owner);
            for (offset, name) in (0..).step_by(8).zip(fields.split(' ')).filter(|field| field.1 != "-") {
                entries.extend([owner, self.string(name), 0, offset]);
            }
        }
        for &(owner, name, value) in statics {
            entries.extend([self.string(owner), self.string(name), 1, self.words(&[value])]);
        }
        let structures = self.words(&[&entries[..], &[0; 4]].concat());
        let mut table = |entries: &[(&str, u64)]| {
            let entries =
                Vec::from_iter(entries.iter().flat_map(|&(name, value)| [self.string(name), value]));
            self.words(&[&entries[..], &[0; 2]].concat())
        };
        let sizes = table(&SIZES);
        let constants = table(&[
            ("frame::entry_frame_call_wrapper_offset", -6i64 as u64),
            ("ConstMethod::_has_linenumber_table", 1),
        ]);
        self.0.write(
            IMAGE_START,
            &bytes(&[structures, 32, 0, 8, 16, 24, 24, sizes, 16, 0, 8, constants, 16, 0, 8]),
        );
    }
}

/// Returns a thread at an offset in [`CODE`], where it has `pushed` words below its return address.
fn image(version: u64, offset: u64, pushed: usize) -> Vec<u8> {
    let mut jvm = Jvm(MemoryImage { start: IMAGE_START, bytes: vec![0; 512] });
    let [(price, _), (total, _), (main, main_code)] =
        [("price", 10), ("total", 20), ("main", 30)].map(|(name, line)| jvm.method(name, line));
    let [nmethod, interpreter, stubs, resumption, release] =
        ["nmethod", "Interpreter", "StubRoutines", "return entry points", "25.0.3"]
            .map(|text| jvm.string(text));

    // The heap has three blocks of two segments, and each blob has its code in the second.
    let heap = jvm.0.push(&[0; 1536]);
    let [compiled_code, interpreter_code, stub_code] = [256, 768, 1280].map(|offset| heap + offset);
    let header = [1, nmethod, 504, 144, compiled_code, compiled_code + 18, 4, 5, total, heap + 8 + 160, 0, 0];
    let scopes = u64::from_le_bytes([0, 0, 2, 5, 1, 1, 1, 0]);
    jvm.0.write(
        heap,
        &bytes(&[&header[..], &[7, 0, 0, 400, 144, 168, 184, price, total, scopes, 10, 4]].concat()),
    );
    jvm.0.write(compiled_code, &CODE);
    jvm.0.write(heap + 512, &bytes(&[1, interpreter, 504, 56, interpreter_code, interpreter_code + 64]));
    jvm.0.write(interpreter_code, &bytes(&[64, resumption]));
    jvm.0.write(heap + 1024, &bytes(&[1, stubs, 504, 56, stub_code, stub_code + 64]));
    let map = jvm.0.push(&[0, 1, 0, 1, 0, 1]);
    let code_heap = jvm.words(&[heap, heap + 1536, map, map + 6, 8]);
    let heaps = jvm.words(&[code_heap]);
    let statics = [
        ("Abstract_VM_Version", "_vm_major_version", version),
        ("Abstract_VM_Version", "_s_vm_release", release),
        ("StubRoutines", "_call_stub_return_address", stub_code),
        ("Universe", "_collectedHeap", jvm.words(&[0])),
        ("PerfMemory", "_start", 0),
        ("CodeCache", "_heaps", jvm.words(&[1, heaps])),
        ("AbstractInterpreter", "_code", jvm.words(&[interpreter_code, 64])),
    ];
    jvm.add_tables(&statics);

    // The compiled frame holds old return addresses, which only a wrong step would find.
    let stack = jvm.0.push(&[0; 256]);
    let fp = stack + 8 * 14;
    let compiled_frame = [stub_code, stub_code, stub_code, fp, interpreter_code + 32];
    let interpreted_frame = [0, main_code + 5, 0, 0, 0, 0, main, 0, fp + 16, fp + 16, stub_code];
    jvm.0.write(stack, &bytes(&[&compiled_frame[..], &interpreted_frame, &[0, 1]].concat()));
    let rbp = if pushed > 1 { 0 } else { fp };
    for (number, value) in [(RIP, compiled_code + offset), (RSP, stack + 32 - 8 * pushed as u64), (RBP, rbp)]
    {
        jvm.0.write(IMAGE_START + 8 * (EXPORTS.len() as u64 + 1 + u64::from(number)), &bytes(&[value]));
    }
    jvm.0.bytes.resize(jvm.0.bytes.len().next_multiple_of(4096), 0);
    jvm.0.bytes
}

#[test]
fn every_instruction_of_a_compiled_method_leads_to_its_caller() {
    let places: [(u64, usize, &[&str]); 8] = [
        (0, 0, &["total:20"]),
        (1, 1, &["total:20"]),
        (5, 3, &["price:10", "total:21"]),
        (10, 3, &["total:0"]),
        (11, 4, &["total:0"]),
        (12, 3, &["total:0"]),
        (16, 1, &["total:0"]),
        (17, 0, &["total:0"]),
    ];
    for (offset, pushed, innermost) in places {
        let java = innermost.iter().chain(&["main:31"]);
        let java = java.map(|frame| format!("shop.Cart.{}", frame.replace(':', " shop/Cart.java:")));
        let expected = Vec::from_iter(java.chain(["call_stub :0".into()]));
        crate::keep_as_seed("hotspot", &image(17, offset, pushed));
        assert_eq!(read_hotspot_image(&image(17, offset, pushed)), expected, "at {offset}");
    }
}

#[test]
fn a_late_sample_in_an_unloaded_class_leaves_no_name_for_its_successor() {
    let mut jvm = Jvm(MemoryImage { start: IMAGE_START, bytes: image(17, 0, 0) });
    let [(address, _), (successor, _)] = ["unloaded", "successor"].map(|name| jvm.method(name, 10));
    jvm.0.push(&[0; 4096]);
    let tables = Tables::read(&jvm.0, &std::array::from_fn(|index| IMAGE_START + 8 * index as u64)).unwrap();
    let layout = Layout::new(&tables, layout::version(&tables, &jvm.0).unwrap().unwrap()).unwrap();
    let mut methods = Methods::new(Epoch::new(&layout, Default::default(), &jvm.0).unwrap());
    let snapshot = Snapshot::of_registers(Arch::named("x86_64").unwrap(), &[], &[]);
    let (functions, origin) = (Functions::default(), Arc::default());
    let mut name_at = |memory: &MemoryImage, age: Duration| {
        let mut sample = Sample::new(&snapshot, (1, 1), memory, &functions, &origin);
        sample.taken -= age;
        let function = methods.get(&layout, &sample, address)?.frame(None).function;
        Some(functions.since(function)[0].name.to_string())
    };

    // A collection has come between the sample and its reading.
    jvm.0.write(jvm.word_at(layout.java_heap), &bytes(&[1]));
    assert_eq!(name_at(&jvm.0, Duration::from_secs(1)), None);
    jvm.0.write(address, &bytes(&[jvm.word_at(successor)]));
    assert_eq!(name_at(&jvm.0, Duration::ZERO).as_deref(), Some("shop.Cart.successor"));
}

#[test]
fn another_version_is_refused_by_name_and_one_that_has_not_started_is_waited_for() {
    assert_eq!(read_hotspot_image(&image(25, 5, 3)), ["it is HotSpot 25.0.3, and ferf reads only 17 and 21"]);
    assert!(read_hotspot_image(&image(0, 5, 3)).is_empty());
}

#[test]
fn numbers_have_no_zero_byte_in_java_21() {
    let number = |rest, lowest_byte| Stream { rest, lowest_byte }.unsigned();
    assert_eq!([number(&[191], 0), number(&[192, 0], 0), number(&[200, 2], 0)], [191, 192, 328].map(Some));
    assert_eq!([number(&[1], 1), number(&[192, 1], 1), number(&[0], 1)], [Some(0), Some(191), None]);
}

#[test]
fn names_are_the_same_in_every_run() {
    assert_eq!(lasting_name("a/B$$Lambda$14+0x0000000800c03000"), "a/B$$Lambda");
    assert_eq!(lasting_name("a/B$$Lambda+0x00007f3ba4001000"), "a/B$$Lambda");
    assert_eq!(lasting_name("a/B$1+0x00007f3ba4001000"), "a/B$1");
    assert_eq!(lasting_name("a/B$1"), "a/B$1");
    assert_eq!(decode(b"gr\xc3\xb6\xed\xa0\xb5\xed\xb1\xa5").as_deref(), Some("grö𝑥"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_jvm_is_read_without_a_panic(
        offset in 0..18u64,
        damage in prop::collection::vec(
            (0..512usize, prop_oneof![any::<u64>(), 0..600u64, IMAGE_START..IMAGE_START + 8192, u64::MAX - 64..]),
            1..8,
        ),
        stack_damage in (0..1024usize, any::<u8>()),
    ) {
        let mut image = image(17, offset, 3);
        for (word, value) in damage {
            image[8 * word..][..8].copy_from_slice(&value.to_le_bytes());
        }
        let used = image.iter().rposition(|&byte| byte != 0).unwrap();
        image[used - stack_damage.0] = stack_damage.1;
        read_hotspot_image(&image);
    }
}

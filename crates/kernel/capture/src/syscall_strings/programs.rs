//! The BPF programs that copy arguments, generated from a [`Plan`].
//!
//! A program cannot wait for a page, and a string's page is often not mapped until the syscall itself touches it.
//! So the entry program saves the arguments of a call whose copy failed, and the exit program tries again.

use std::collections::BTreeSet;

use ferf_abi::syscall_strings::{Length, Piece, PointerCopy, What};

use super::{Maps, PIDS_IN_A_ROW, Plan, Recipe, Recipes};
use crate::bpf::assembler::Operation::{Add, And, ShiftLeft, ShiftRight};
use crate::bpf::assembler::Test::{Above, Below, Equal, Less, Unequal};
use crate::bpf::assembler::Width::{U8, U32, U64};
use crate::bpf::assembler::*;

/// Calls leave these registers alone.
const CONTEXT: Register = R6;
const PIECE: Register = R7;
const POINTER: Register = R8;
const COUNT: Register = R9;

/// These are places in the frame. The arguments and `MISSED` are what is saved.
const ARGUMENTS: i16 = -56;
const MISSED: i16 = -8;
const THREAD: i16 = -64;
const RESULT: i16 = -72;
const WORDS: i16 = -88;
const NARROW: i16 = -96;
pub(super) const SAVED_SIZE: u32 = 56;

/// `Offsets` says where `id`, and `args` or `ret`, lie in a tracepoint's payload.
pub(super) type Offsets = [i16; 2];

struct Program<'a> {
    a: Assembler,
    maps: &'a Maps,
    end: Label,
    at_exit: bool,
    /// It is the size in bytes of the pointers that the present recipe follows.
    pointer_size: i16,
}

fn argument(index: u8) -> i16 {
    ARGUMENTS + 8 * i16::from(index.min(5))
}

impl<'a> Program<'a> {
    fn new(maps: &'a Maps, at_exit: bool) -> Program<'a> {
        let mut a = Assembler::default();
        let end = a.label();
        a.copy(CONTEXT, R1);
        Program { a, maps, end, at_exit, pointer_size: 8 }
    }

    /// Jumps by the number in R1, with a binary search: every syscall of the machine comes this way.
    fn search(&mut self, cases: &[(u32, Label)]) {
        if cases.len() <= 2 {
            cases.iter().for_each(|&(number, label)| _ = self.a.jump_if(R1, Equal, number as i32, label));
            self.a.jump(self.end);
            return;
        }
        let ((lower, upper), above) = (cases.split_at(cases.len() / 2), self.a.label());
        self.a.jump_if(R1, Above, upper[0].0 as i32 - 1, above);
        self.search(lower);
        self.a.place(above);
        self.search(upper);
    }

    /// Has `body` generate the code of each recipe once, for all the syscalls that share it.
    fn dispatch(mut self, plan: &Plan, id: i16, body: impl Fn(&mut Self, &Recipe)) -> Vec<Instruction> {
        let mut recipes = std::collections::BTreeMap::new();
        let all = [Some(&plan.native), plan.narrow.as_ref().map(|narrow| &narrow.recipes)];
        let [native_cases, narrow_cases] = all.map(|all: Option<&Recipes>| {
            let case = |(&number, recipe)| (number, *recipes.entry(recipe).or_insert_with(|| self.a.label()));
            all.into_iter().flatten().map(case).collect::<Vec<(u32, Label)>>()
        });
        self.a.store_value(U64, FRAME, NARROW, 0).load(U64, R1, CONTEXT, id);
        if let Some(narrow) = &plan.narrow {
            // Only a number that is wanted in one of the tables is worth a look at the task.
            let (wanted, native) = (self.a.label(), self.a.label());
            let numbers: BTreeSet<u32> = plan.native.keys().chain(narrow.recipes.keys()).copied().collect();
            self.search(&numbers.into_iter().map(|number| (number, wanted)).collect::<Vec<_>>());
            let a = self.a.place(wanted);
            a.call(Helper::TaskAddress).copy(R3, R0).apply(Add, R3, narrow.offset);
            a.address(R1, FRAME, WORDS).set(R2, 4).call(Helper::ReadKernel);
            a.load(U64, R1, CONTEXT, id).load(U32, R2, FRAME, WORDS).apply(And, R2, narrow.mask);
            a.jump_if(R2, Equal, 0, native).store_value(U64, FRAME, NARROW, 1);
            self.search(&narrow_cases);
            self.a.place(native);
        }
        self.search(&native_cases);
        for (recipe, label) in recipes {
            self.a.place(label);
            self.pointer_size = if recipe.has_narrow_pointers { 4 } else { 8 };
            body(&mut self, recipe);
            self.a.jump(self.end);
        }
        self.a.finish(self.end)
    }

    /// Points R0 at the mark of the process whose id is in `COUNT`.
    fn find_mark(&mut self) {
        let a = &mut self.a;
        a.copy(R1, COUNT).apply(ShiftRight, R1, PIDS_IN_A_ROW.ilog2() as i32).store(U32, FRAME, WORDS, R1);
        a.map(R1, &self.maps.marks)
            .address(R2, FRAME, WORDS)
            .call(Helper::Lookup)
            .jump_if(R0, Equal, 0, self.end);
        a.apply(And, COUNT, PIDS_IN_A_ROW as i32 - 1).combine(Add, R0, COUNT);
    }

    /// Loads the current process's mark into `POINTER`.
    fn own_mark(&mut self) {
        self.a
            .call(Helper::CurrentTask)
            .store(U32, FRAME, THREAD, R0)
            .copy(COUNT, R0)
            .apply(ShiftRight, COUNT, 32);
        self.find_mark();
        self.a.load(U8, POINTER, R0, 0);
    }

    fn find_room(&mut self) {
        self.a.store_value(U32, FRAME, WORDS, 0).map(R1, &self.maps.room).address(R2, FRAME, WORDS);
        self.a.call(Helper::Lookup).jump_if(R0, Equal, 0, self.end).copy(PIECE, R0);
    }

    /// Copies `size` bytes from the address in R3 to `WORDS`.
    fn read_words(&mut self, size: i32, failed: Label) {
        self.a.address(R1, FRAME, WORDS).set(R2, size).call(Helper::ReadUser).jump_if(R0, Unequal, 0, failed);
    }

    /// Copies the string at R3, and leaves its length in R5.
    fn read_string(&mut self, failed: Label) {
        self.a.address(R1, PIECE, Piece::BYTES).set(R2, PointerCopy::MAX as i32).call(Helper::ReadUserString);
        // Most kernels count the NUL of every string but the empty one.
        let counted = self.a.label();
        self.a
            .jump_if(R0, Above, PointerCopy::MAX as i32, failed)
            .jump_if(R0, Unequal, 0, counted)
            .set(R0, 1);
        self.a.place(counted).copy(R5, R0);
    }

    /// Sends the piece, whose length is in R5.
    fn send(&mut self) {
        const CURRENT_CPU: u32 = u32::MAX;
        self.a.store(U32, PIECE, Piece::LENGTH, R5).apply(Add, R5, Piece::BYTES.into());
        self.a.copy(R1, CONTEXT).map(R2, &self.maps.outlets).set_lower(R3, CURRENT_CPU).copy(R4, PIECE);
        self.a.call(Helper::Output);
    }

    fn pointer_width(&self) -> Width {
        if self.pointer_size == 4 { U32 } else { U64 }
    }

    fn strings(&mut self, failed: Label, done: Label) {
        let [again, unread, next, last] = [(); 4].map(|()| self.a.label());
        let (size, width) = (self.pointer_size, self.pointer_width());
        self.a.set(COUNT, 0).place(again).store(U8, PIECE, Piece::ITEM, COUNT);
        self.a.copy(R3, COUNT).apply(ShiftLeft, R3, size.ilog2() as i32).combine(Add, R3, POINTER);
        self.read_words(size.into(), failed);
        self.a.load(width, R3, FRAME, WORDS).jump_if(R3, Equal, 0, last);
        self.read_string(unread);
        self.send();
        self.a.jump(next).place(unread).store_value(U64, FRAME, MISSED, 1);
        self.a.place(next).apply(Add, COUNT, 1).jump_if(COUNT, Below, PointerCopy::ITEMS.into(), again);
        self.a.jump(done).place(last).set(R5, 0);
    }

    fn bytes(&mut self, length: Length, max: i32, failed: Label) {
        match length {
            Length::Max => _ = self.a.set(COUNT, max),
            Length::Argument(index) => {
                self.a.load(U64, COUNT, FRAME, argument(index));
                self.a.apply(ShiftLeft, COUNT, 32).apply(ShiftRight, COUNT, 32);
            }
            Length::Result => _ = self.a.load(U64, COUNT, FRAME, RESULT),
            Length::Behind(index) => {
                self.a.load(U64, R3, FRAME, argument(index));
                self.read_words(4, failed);
                self.a.load(U32, COUNT, FRAME, WORDS);
            }
            Length::Beside => {
                let (named, size, width) = (self.a.label(), self.pointer_size, self.pointer_width());
                self.a.copy(R3, POINTER);
                self.read_words(2 * i32::from(size), failed);
                self.a.load(width, POINTER, FRAME, WORDS).load(U32, COUNT, FRAME, WORDS + size);
                self.a.jump_if(POINTER, Unequal, 0, named).set(COUNT, 0).place(named);
            }
        }
        let fits = self.a.label();
        self.a.jump_if(COUNT, Below, max + 1, fits).set(COUNT, max).place(fits);
        self.a.address(R1, PIECE, Piece::BYTES).copy(R2, COUNT).copy(R3, POINTER).call(Helper::ReadUser);
        self.a.jump_if(R0, Unequal, 0, failed).copy(R5, COUNT);
    }

    fn peek(&mut self, peek: &PointerCopy) {
        let (failed, done) = (self.a.label(), self.a.label());
        self.a.load(U64, POINTER, FRAME, argument(peek.argument)).jump_if(POINTER, Equal, 0, done);
        self.a.store(U64, PIECE, 0, POINTER).store_value(U32, PIECE, Piece::ARGUMENT, 0);
        self.a.store_value(U8, PIECE, Piece::ARGUMENT, peek.argument.into());
        self.a.store_value(U8, PIECE, Piece::AT_EXIT, self.at_exit.into());
        self.a.load(U64, R1, FRAME, NARROW).store(U8, PIECE, Piece::NARROW, R1);
        match peek.what {
            What::String => {
                self.a.copy(R3, POINTER);
                self.read_string(failed);
            }
            What::Strings => self.strings(failed, done),
            What::Bytes { length, max } => self.bytes(length, max.min(PointerCopy::MAX) as i32, failed),
        }
        self.send();
        self.a.jump(done).place(failed).store_value(U64, FRAME, MISSED, 1).place(done);
    }

    /// Copies the words of a payload or of a saved entry to the frame.
    fn take_arguments(&mut self, base: Register, offset: i16, words: i16) {
        for word in 0..words {
            self.a.load(U64, R1, base, offset + 8 * word).store(U64, FRAME, ARGUMENTS + 8 * word, R1);
        }
    }
}

/// Copies for the processes whose mark is `wanted`.
pub(super) fn entry(plan: &Plan, maps: &Maps, [id, args]: Offsets, wanted: u8) -> Vec<Instruction> {
    Program::new(maps, false).dispatch(plan, id, |p, recipe| {
        p.own_mark();
        p.a.jump_if(POINTER, Unequal, wanted.into(), p.end).store_value(U64, FRAME, MISSED, 0);
        p.take_arguments(CONTEXT, args, 6);
        p.find_room();
        recipe.pointer_copies.iter().filter(|peek| !peek.filled).for_each(|peek| p.peek(peek));
        if !recipe.pointer_copies.iter().any(|peek| peek.filled) {
            p.a.load(U64, R1, FRAME, MISSED).jump_if(R1, Equal, 0, p.end);
        }
        p.a.map(R1, &maps.saved).address(R2, FRAME, THREAD).address(R3, FRAME, ARGUMENTS).set(R4, 0);
        p.a.call(Helper::Update);
    })
}

pub(super) fn exit(plan: &Plan, maps: &Maps, [id, ret]: Offsets) -> Vec<Instruction> {
    Program::new(maps, true).dispatch(plan, id, |p, recipe| {
        let filled = p.a.label();
        p.a.call(Helper::CurrentTask).store(U32, FRAME, THREAD, R0);
        p.a.map(R1, &maps.saved).address(R2, FRAME, THREAD).call(Helper::Lookup).jump_if(R0, Equal, 0, p.end);
        p.take_arguments(R0, 0, 7);
        p.a.map(R1, &maps.saved).address(R2, FRAME, THREAD).call(Helper::Delete);
        p.find_room();
        p.a.load(U64, R1, CONTEXT, ret).store(U64, FRAME, RESULT, R1);
        if recipe.replaces_program {
            p.a.jump_if(R1, Equal, 0, p.end);
        }
        p.a.load(U64, R1, FRAME, MISSED).jump_if(R1, Equal, 0, filled);
        recipe.pointer_copies.iter().filter(|peek| !peek.filled).for_each(|peek| p.peek(peek));
        p.a.place(filled).load(U64, R1, FRAME, RESULT).jump_if(R1, Less, 0, p.end);
        recipe.pointer_copies.iter().filter(|peek| peek.filled).for_each(|peek| p.peek(peek));
    })
}

/// Gives a new task its parent's mark, which also wipes that of an earlier process with the same id.
pub(super) fn fork(maps: &Maps, child: i16) -> Vec<Instruction> {
    let mut p = Program::new(maps, false);
    p.own_mark();
    p.a.load(U32, COUNT, CONTEXT, child);
    p.find_mark();
    p.a.store(U8, R0, 0, POINTER);
    p.a.finish(p.end)
}

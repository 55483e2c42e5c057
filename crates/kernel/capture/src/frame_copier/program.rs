//! The BPF programs that copy a thread's frames.
//!
//! The kernel checks each turn of a loop by itself, which for long ones takes a tenth of a second. So there are three
//! programs, which each do a little and then go on to the next, or to themselves. A read that fails leaves zeros, which end
//! any list.

use std::fs::Metadata;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use ferf_abi::frame_list::FrameList;

use super::Maps;
use crate::bpf::assembler::Operation::{Add, And, Subtract};
use crate::bpf::assembler::Test::{Above, Below, Equal, Less, Unequal};
use crate::bpf::assembler::Width::U64;
use crate::bpf::assembler::*;

/// Calls leave these registers alone.
const LIST: Register = R6;
const ROOM: Register = R7;
const POINTER: Register = R8;
const PROGRESS: Register = R9;

/// A `Field` is one of a [`FrameList`], by its place in the map's value.
#[derive(Clone, Copy)]
enum Field {
    FirstInterpreter,
    NextInterpreter,
    FirstThread,
    NextThread,
    Pthread,
    Current,
    Through,
    Previous,
    Code,
    Instruction,
    Kind,
    /// It is the size of the part of a frame that has those four fields.
    HeaderSize,
    Identity,
}

const FIELDS: usize = Field::Identity as usize + 1;
pub(super) const LIST_SIZE: u32 = 8 * FIELDS as u32;

/// Returns `None` if a frame's fields do not fit the room for its header.
pub(super) fn list_words(list: &FrameList) -> Option<[u64; FIELDS]> {
    let header_size = (list.previous.max(list.code).max(list.instruction) + 8).max(list.kind + 1);
    (header_size <= MAX_HEADER as u64).then_some([
        list.first_interpreter,
        list.next_interpreter,
        list.first_thread,
        list.next_thread,
        list.pthread,
        list.current,
        list.through.unwrap_or(u64::MAX),
        list.previous,
        list.code,
        list.instruction,
        list.kind,
        header_size,
        list.identity,
    ])
}

/// The room starts with the programs' variables. The kernel's checker does not follow values there, and so sees the same state
/// on each way through a loop.
const THREAD: i16 = 0;
const INTERPRETER: i16 = 8;
const TURNS: i16 = 16;
const NEAREST: i16 = 24;
const NEXT_FRAME: i16 = 32;
const DISTANCE: i16 = 40;
const CANDIDATE_CURRENT: i16 = 48;
const CANDIDATE_FRAME: i16 = 56;
const COPIED_BYTES: i16 = 64;
const HEADER: i16 = 72;
const MAX_HEADER: i32 = 127;

/// The record follows them. The thread's id is followed by its process's.
const TIME: i16 = HEADER + 136;
const TID: i16 = TIME + 8;
const PC: i16 = TIME + 16;
const SP: i16 = TIME + 24;
const CURRENT: i16 = TIME + 32;
const FRAMES: i16 = TIME + 40;
pub(super) const FRAME_SIZE: i32 = 48;
const MAX_COPIED: i32 = FRAME_SIZE * FrameList::MAX_FRAMES as i32;
pub(super) const ROOM_SIZE: u32 = FRAMES as u32 + MAX_COPIED as u32;

/// The kernel allows 32 steps from one program to another, and each of the two loops gets half.
const MAX_TURNS: i32 = 16;
const THREADS_IN_A_TURN: i32 = 32;
const FRAMES_IN_A_TURN: i16 = (FrameList::MAX_FRAMES / MAX_TURNS as usize) as i16;

/// A `Stage` is a program that another can go on to.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    FindThread,
    CopyFrames,
}

/// These are places in a program's own frame.
const IDS: i16 = -8;
const WORD: i16 = -16;
const CONTEXT: i16 = -24;

/// These are the offsets of the program counter and the stack pointer in `struct pt_regs`.
const USER_REGISTERS: (i16, i16) = if cfg!(target_arch = "aarch64") { (256, 248) } else { (128, 152) };

/// Copies `size` bytes from a field of the structure whose address is in R3.
fn read(a: &mut Assembler, field: Field, size: i32, (base, offset): (Register, i16)) {
    a.load(U64, R1, LIST, 8 * field as i16).combine(Add, R3, R1);
    a.address(R1, base, offset).set(R2, size).call(Helper::ReadUser);
}

/// Loads a field of the frame whose header has been read. Each read of a process takes some 80 ns, so there is one for all.
fn load_field(a: &mut Assembler, to: Register, field: Field) {
    a.load(U64, R1, LIST, 8 * field as i16)
        .apply(And, R1, MAX_HEADER)
        .combine(Add, R1, ROOM)
        .load(U64, to, R1, HEADER);
}

/// Follows a pointer in the structure whose address is in R3, to `POINTER`.
fn follow(a: &mut Assembler, field: Field) {
    read(a, field, 8, (FRAME, WORD));
    a.load(U64, POINTER, FRAME, WORD);
}

pub(super) struct Generator<'a> {
    pub maps: &'a Maps,
    /// For each [`Stage`], this map has its program.
    pub stages: &'a OwnedFd,
    /// It is the recorder's own for process ids, unless that is the kernel's.
    pub namespace: Option<&'a Metadata>,
}

impl Generator<'_> {
    /// Makes a program that finds the process's list and the room, and then runs `body`, which gets the label of the end.
    fn program(&self, body: impl FnOnce(&mut Assembler, Label)) -> Vec<Instruction> {
        let mut a = Assembler::default();
        let end = a.label();
        a.store(U64, FRAME, CONTEXT, R1);
        match self.namespace {
            Some(file) => {
                a.set_wide(R1, file.dev()).set_wide(R2, file.ino()).address(R3, FRAME, IDS).set(R4, 8);
                a.call(Helper::TaskInNamespace).jump_if(R0, Unequal, 0, end);
            }
            None => _ = a.call(Helper::CurrentTask).store(U64, FRAME, IDS, R0),
        }
        a.map(R1, &self.maps.lists).address(R2, FRAME, IDS + 4).call(Helper::Lookup);
        a.jump_if(R0, Equal, 0, end).copy(LIST, R0);
        a.store_value(U64, FRAME, WORD, 0).map(R1, &self.maps.room).address(R2, FRAME, WORD);
        a.call(Helper::Lookup).jump_if(R0, Equal, 0, end).copy(ROOM, R0);
        body(&mut a, end);
        a.finish(end)
    }

    fn go_on(&self, a: &mut Assembler, stage: Stage, end: Label) {
        a.load(U64, R1, FRAME, CONTEXT).map(R2, self.stages).set(R3, stage as i32);
        a.call(Helper::TailCall).jump(end);
    }

    /// Makes the program that the events run. It starts the record.
    pub fn start(&self) -> Vec<Instruction> {
        self.program(|a, end| {
            a.load(U64, R1, FRAME, IDS).store(U64, ROOM, TID, R1);
            a.call(Helper::TypedTask).copy(R1, R0).call(Helper::UserRegisters);
            a.load(U64, R1, R0, USER_REGISTERS.0).store(U64, ROOM, PC, R1);
            a.load(U64, R1, R0, USER_REGISTERS.1).store(U64, ROOM, SP, R1);
            for (variable, value) in
                [(THREAD, 0), (TURNS, 0), (NEAREST, -1), (NEXT_FRAME, 0), (COPIED_BYTES, 0)]
            {
                a.store_value(U64, ROOM, variable, value);
            }
            read(a.set(R3, 0), Field::FirstInterpreter, 8, (ROOM, INTERPRETER));
            self.go_on(a, Stage::FindThread, end);
        })
    }

    /// Makes the program that leaves the innermost frame of the sampled thread in `NEXT_FRAME`.
    pub fn find_thread(&self) -> Vec<Instruction> {
        self.program(|a, end| {
            let [again, next_interpreter, counted, done] = [(); 4].map(|()| a.label());
            a.load(U64, POINTER, ROOM, THREAD).set(PROGRESS, 0);
            a.place(again).jump_if(POINTER, Equal, 0, next_interpreter);
            consider_thread(a);
            follow(a.copy(R3, POINTER), Field::NextThread);
            a.jump(counted);

            a.place(next_interpreter).load(U64, R3, ROOM, INTERPRETER).jump_if(R3, Equal, 0, done);
            follow(a, Field::FirstThread);
            read(a.load(U64, R3, ROOM, INTERPRETER), Field::NextInterpreter, 8, (ROOM, INTERPRETER));

            a.place(counted).apply(Add, PROGRESS, 1).jump_if(PROGRESS, Below, THREADS_IN_A_TURN, again);
            a.store(U64, ROOM, THREAD, POINTER)
                .load(U64, R1, ROOM, TURNS)
                .apply(Add, R1, 1)
                .store(U64, ROOM, TURNS, R1);
            // A search that has not ended may have found another thread, so the sample gets no copy.
            a.jump_if(R1, Equal, MAX_TURNS, end);
            self.go_on(a, Stage::FindThread, end);
            self.go_on(a.place(done), Stage::CopyFrames, end);
        })
    }

    /// Makes the program that copies the frames from `NEXT_FRAME` on, and sends the record.
    pub fn copy_frames(&self) -> Vec<Instruction> {
        const NO_WAKEUP: i32 = 1;
        const TURN_BYTES: i32 = FRAME_SIZE * FRAMES_IN_A_TURN as i32;
        self.program(|a, end| {
            let done = a.label();
            a.load(U64, PROGRESS, ROOM, COPIED_BYTES).jump_if(PROGRESS, Above, MAX_COPIED - TURN_BYTES, end);
            a.combine(Add, PROGRESS, ROOM).load(U64, POINTER, ROOM, NEXT_FRAME);
            for place in (0..FRAMES_IN_A_TURN).map(|number| FRAMES + FRAME_SIZE as i16 * number) {
                a.jump_if(POINTER, Equal, 0, done).store(U64, PROGRESS, place, POINTER);
                a.load(U64, R2, LIST, 8 * Field::HeaderSize as i16).apply(And, R2, MAX_HEADER);
                a.address(R1, ROOM, HEADER).copy(R3, POINTER).call(Helper::ReadUser);
                for (field, offset) in [(Field::Instruction, 16), (Field::Kind, 24)] {
                    load_field(a, R2, field);
                    a.store(U64, PROGRESS, place + offset, R2);
                }
                load_field(a, POINTER, Field::Previous);
                load_field(a, R3, Field::Code);
                a.apply(And, R3, FrameList::CODE_MASK as i32).store(U64, PROGRESS, place + 8, R3);
                read(a, Field::Identity, 16, (PROGRESS, place + 32));
                a.load(U64, R1, ROOM, COPIED_BYTES).apply(Add, R1, FRAME_SIZE).store(
                    U64,
                    ROOM,
                    COPIED_BYTES,
                    R1,
                );
            }
            a.jump_if(R1, Equal, MAX_COPIED, done).store(U64, ROOM, NEXT_FRAME, POINTER);
            self.go_on(a, Stage::CopyFrames, end);
            // A tracepoint's sample reads the clock right after this, and its next hit can be only microseconds away.
            a.place(done).call(Helper::MonotonicTime).store(U64, ROOM, TIME, R0);
            a.load(U64, R3, ROOM, COPIED_BYTES).jump_if(R3, Above, MAX_COPIED, end);
            a.apply(Add, R3, (FRAMES - TIME).into()).map(R1, &self.maps.ring.map).address(R2, ROOM, TIME);
            a.set(R4, NO_WAKEUP).call(Helper::RingOutput);
        })
    }
}

/// Takes the thread at `POINTER` for the sampled one if it has frames, and no earlier one was nearer.
fn consider_thread(a: &mut Assembler) {
    let [near, direct, done] = [(); 3].map(|()| a.label());
    read(a.copy(R3, POINTER), Field::Pthread, 8, (ROOM, DISTANCE));
    a.load(U64, R1, ROOM, DISTANCE).load(U64, R2, ROOM, SP).combine(Subtract, R1, R2);
    a.set_wide(R2, FrameList::FARTHEST).jump_if_register(R1, Below, R2, near).copy(R1, R2);
    a.place(near)
        .store(U64, ROOM, DISTANCE, R1)
        .load(U64, R2, ROOM, NEAREST)
        .jump_if_register(R1, Above, R2, done);
    read(a.copy(R3, POINTER), Field::Current, 8, (ROOM, CANDIDATE_CURRENT));
    a.load(U64, R3, ROOM, CANDIDATE_CURRENT).store(U64, ROOM, CANDIDATE_FRAME, R3);
    a.load(U64, R1, LIST, 8 * Field::Through as i16).jump_if(R1, Less, 0, direct);
    read(a, Field::Through, 8, (ROOM, CANDIDATE_FRAME));
    a.place(direct).load(U64, R1, ROOM, CANDIDATE_FRAME).jump_if(R1, Equal, 0, done);
    for (from, to) in [(CANDIDATE_FRAME, NEXT_FRAME), (CANDIDATE_CURRENT, CURRENT), (DISTANCE, NEAREST)] {
        a.load(U64, R1, ROOM, from).store(U64, ROOM, to, R1);
    }
    a.place(done);
}

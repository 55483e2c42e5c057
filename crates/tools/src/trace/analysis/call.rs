//! One syscall of one thread.

use std::ops::Range;
use std::sync::Arc;

use ferf_abi::Endian;
use ferf_abi::syscall_strings::Piece;
use ferf_process::NameId;
use ferf_syscalls::{Syscall, Table};

struct Kept {
    address: u64,
    place: (u8, u8),
    at_exit: bool,
    range: Range<usize>,
}

/// `Pieces` holds what a call's arguments pointed at. Its room is used again for the thread's next call.
#[derive(Default)]
pub(super) struct Pieces {
    kept: Vec<Kept>,
    bytes: Vec<u8>,
}

impl Pieces {
    /// This is more than six arguments can bring. Only a damaged recording has that.
    const MAX: usize = 256;

    pub fn clear(&mut self) {
        self.kept.clear();
        self.bytes.clear();
    }

    /// Returns whether `piece` can belong to the same entry as these, which come in the order of their arguments.
    pub fn go_on_with(&self, piece: &Piece) -> bool {
        self.kept.last().is_some_and(|last| last.place < (piece.argument, piece.item))
    }

    pub fn add(&mut self, piece: &Piece) {
        if self.kept.len() < Self::MAX {
            let range = self.bytes.len()..self.bytes.len() + piece.bytes.len();
            let place = (piece.argument, piece.item);
            self.kept.push(Kept { address: piece.address, place, at_exit: piece.at_exit, range });
            self.bytes.extend_from_slice(piece.bytes);
        }
    }
}

#[derive(Default)]
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
    pub(super) time: u64,
    pub(super) pid: i32,
    pub(super) tid: i32,
    pub(super) cpu: i32,
    pub(super) name: Option<NameId>,
    /// It is a 32-bit program's on a 64-bit kernel.
    pub(super) narrow: bool,
    pub(super) pieces: Pieces,
    /// For each argument, it holds the file that a descriptor stood for at the entry.
    pub(super) paths: [Option<Arc<[u8]>>; 6],
}

impl Call {
    fn kept(&self, argument: usize) -> impl Iterator<Item = &Kept> {
        let of_it = move |kept: &&Kept| usize::from(kept.place.0) == argument;
        self.pieces.kept.iter().filter(of_it).filter(move |kept| kept.address == self.arguments[argument])
    }

    /// Returns the copy from the entry, or else that from the exit.
    pub(super) fn piece(&self, argument: usize, item: u8) -> Option<&[u8]> {
        self.kept(argument)
            .find(|kept| kept.place.1 == item)
            .map(|kept| &self.pieces.bytes[kept.range.clone()])
    }

    pub(super) fn last_item(&self, argument: usize) -> Option<u8> {
        self.kept(argument).map(|kept| kept.place.1).max()
    }

    /// Returns whether the exit told more of an argument than the entry had.
    pub fn was_filled(&self, argument: usize) -> bool {
        let early = |late: &Kept| self.kept(argument).any(|kept| !kept.at_exit && kept.place == late.place);
        self.kept(argument).any(|kept| kept.at_exit && !early(kept))
    }
}

/// This is a call, with what gives it meaning.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub call: &'a Call,
    pub syscall: Option<&'a Syscall>,
    pub table: &'a Table,
    pub(super) endian: Endian,
    /// It is true if the recorder copied arguments, so that one without a copy could not be read.
    pub(super) copied: bool,
}

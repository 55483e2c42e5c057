//! What a histogram's rows have for the details that they are sorted by.

use ferf_abi::{DataSource, page_size};
use foldhash::HashMap;

use crate::details::{self, Cell, Detail, NO_FRAME};
use crate::interner::{Interner, ListInterner};
use crate::{FrameId, Labels, Query, Value};

/// Cells that look the same are one value, so their samples share a row.
pub(super) struct DetailValues<'a> {
    keys: Vec<Detail>,
    /// With the frame that tells a function from another of its name.
    values: Interner<(Value<'a>, FrameId)>,
    known: HashMap<(Detail, Cell), u32>,
    lists: ListInterner,
    scratch: Vec<u32>,
}

impl<'a> DetailValues<'a> {
    pub fn new(query: &Query) -> DetailValues<'a> {
        let (values, known, lists, scratch) = Default::default();
        DetailValues { keys: details::keys(query), values, known, lists, scratch }
    }

    /// The number here of one of the profile's lists.
    pub fn number(&mut self, labels: &'a Labels<'a>, list: u32) -> u32 {
        if self.keys.is_empty() {
            return 0;
        }
        self.scratch.clear();
        for (&key, cell) in self.keys.iter().zip(Cell::all(labels.profile.details.get(list as usize))) {
            let intern = || {
                let value = value(labels, key, cell);
                let named = matches!(value, Value::Function { .. } | Value::Place { name: Some(_), .. });
                let frame = match key {
                    _ if named => labels.frames[cell.frame as usize].function,
                    // Its number is an offset in the frame's object.
                    Detail::CacheLine => cell.frame,
                    _ => NO_FRAME,
                };
                self.values.intern((value, frame))
            };
            self.scratch.push(*self.known.entry((key, cell)).or_insert_with(intern));
        }
        self.lists.intern(&self.scratch) as u32
    }

    /// Into [`Self::all`].
    pub fn index(&self, list: u32, key: Detail) -> usize {
        let place = self.keys.iter().position(|&known| known == key).unwrap_or(0);
        self.lists.lists.get(list as usize)[place] as usize
    }

    pub fn all(&self) -> &[(Value<'a>, FrameId)] {
        &self.values.values
    }
}

fn value<'a>(labels: &'a Labels<'a>, key: Detail, Cell { frame, number }: Cell) -> Value<'a> {
    use Detail::*;
    let (source, text) = (DataSource(number), |text: &str| Value::Text(text.as_bytes().to_vec().into()));
    let known = || labels.profile.frames[frame as usize];
    let place = |mode| Value::Place { name: labels.name(frame).ok(), number, mode };
    match key {
        BranchObject(_) | DataObject => Value::Text(labels.object_name(frame).into()),
        BranchSymbol(_) => Value::Function { name: labels.name(frame), mode: known().mode, inlined: false },
        BranchLine(_) => Value::Text(labels.line(frame, true).into()),
        BranchAddress(_) => Value::Place {
            name: labels.name(frame).ok(),
            number: labels.name(frame).err().unwrap_or(number),
            mode: Some(known().mode),
        },
        DataSymbol | CodeSymbol => place(Some(known().mode)),
        CacheLine => place(known().object.map(|_| known().mode)),
        PhysicalAddress => Value::Place { name: None, number, mode: Some(known().mode) },
        Mispredicted => text(["N/A", "N", "Y"][number as usize]),
        Exact => text(["N", "Y"][number as usize]),
        Aborted => text([".", "A"][number as usize]),
        InTransaction => text([".", "T"][number as usize]),
        Cycles if number == 0 => Value::Number(0, "-".into()),
        Cycles | Weight(_) | InstructionLatency(_) | StageCycles(_) => Value::decimal(number),
        DataPageSize | CodePageSize => Value::Number(number, page_size(Some(number)).into()),
        Level => text(&source.level_text()),
        Snoop => text(&source.snoop_text()),
        Tlb => text(&source.tlb_text()),
        Locked => text(source.lock_text()),
        Blocked => text(&source.blocked_text()),
        Transaction => text(&transaction(number)),
        Address => text(&if number == 0 { "0".to_owned() } else { format!("{number:#x}") }),
    }
}

/// `PERF_TXN_*`, and the code that the program aborted with.
fn transaction(bits: u64) -> String {
    const CAUSED: u64 = 0b1100;
    let names = ["EL ", "TX ", "SYNC ", "ASYNC ", "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ "];
    let mut text: String = (0..8).filter(|bit| bits >> bit & 1 != 0).map(|bit| names[bit]).collect();
    text += if bits != 0 && bits & CAUSED == 0 { "NEITHER " } else { "" };
    if bits >> 32 == 0 { text } else { format!("{text}:{:x}", bits >> 32) }
}

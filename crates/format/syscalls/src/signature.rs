//! What a syscall takes and returns.

use std::sync::Arc;

use ferf_abi::syscall_strings::{Length, PointerCopy, What};

use crate::Constants;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Unsigned,
    Long,
    Size,
    /// It has 64 bits, which take two registers on a 32-bit machine.
    Offset,
    /// It is a register that is skipped, so that a pair starts at an even one.
    Padding,
    Hex,
    Mode,
    Pid,
    Descriptor,
    /// It is a descriptor, or `AT_FDCWD`.
    Directory,
    Named(Arc<Constants>),
    /// Its names depend on the argument before it: a socket's level for an option, and its family for a protocol.
    SocketOption,
    Protocol,
    String,
    /// It is an array of strings that ends with a null pointer.
    Strings,
    /// It is text whose length is the next argument.
    Name,
    /// It is text that the call fills in, whose length it returns.
    Text,
    /// It is the program's data, with lengths as for [`Kind::Name`] and [`Kind::Text`].
    Written,
    Read,
    /// It is a socket address whose length is the next argument.
    Address,
    /// It is a socket address that the call fills in. The next argument points at its length.
    Peer,
    /// It is a `msghdr`, for its address.
    To,
    From,
    /// It is two descriptors that the call fills in.
    Pair,
    /// It is a `timespec`.
    Time,
    /// It is the `timespec` of a 32-bit machine's older calls, whose two members have 32 bits.
    NarrowTime,
    Signals,
    /// It is what `wait4` fills in.
    Status,
    /// It is a `clone_args`, whose flags say what the new task shares.
    CloneArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Number,
    Address,
    Descriptor,
    Pid,
    Never,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub struct Syscall {
    pub name: &'static str,
    /// It is `None` if ferf knows only the name.
    pub arguments: Option<Vec<Argument>>,
    pub returns: Returns,
}

/// `DataLimits` says how many bytes to copy of a program's own data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DataLimits {
    pub written: u32,
    pub read: u32,
}

impl Kind {
    fn parse(word: &str, sets: &[Arc<Constants>]) -> Option<Kind> {
        Some(match word {
            "" => Kind::Int,
            "u" => Kind::Unsigned,
            "l" => Kind::Long,
            "z" => Kind::Size,
            "x" => Kind::Hex,
            "offset" => Kind::Offset,
            "padding" => Kind::Padding,
            "mode" => Kind::Mode,
            "pid" => Kind::Pid,
            "fd" => Kind::Descriptor,
            "at" => Kind::Directory,
            "option" => Kind::SocketOption,
            "protocol" => Kind::Protocol,
            "string" => Kind::String,
            "strings" => Kind::Strings,
            "name" => Kind::Name,
            "text" => Kind::Text,
            "written" => Kind::Written,
            "read" => Kind::Read,
            "address" => Kind::Address,
            "peer" => Kind::Peer,
            "to" => Kind::To,
            "from" => Kind::From,
            "pair" => Kind::Pair,
            "time" => Kind::Time,
            "signals" => Kind::Signals,
            "status" => Kind::Status,
            "clone_args" => Kind::CloneArgs,
            set => Kind::Named(sets.iter().find(|known| known.name == set)?.clone()),
        })
    }

    /// Returns how to copy what the argument at `index` points at.
    pub fn peek(&self, index: u8, data: DataLimits) -> Option<PointerCopy> {
        const ADDRESS: u32 = 128;
        let bytes = |length, max| What::Bytes { length, max };
        let next = Length::Argument(index + 1);
        let (what, filled) = match self {
            Kind::String => (What::String, false),
            Kind::Strings => (What::Strings, false),
            Kind::Name => (bytes(next, 256), false),
            Kind::Text => (bytes(Length::Result, PointerCopy::MAX), true),
            Kind::Written if data.written > 0 => (bytes(next, data.written), false),
            Kind::Read if data.read > 0 => (bytes(Length::Result, data.read), true),
            Kind::Address => (bytes(next, ADDRESS), false),
            Kind::Peer => (bytes(Length::Behind(index + 1), ADDRESS), true),
            Kind::To | Kind::From => (bytes(Length::Beside, ADDRESS), *self == Kind::From),
            Kind::Pair => (bytes(Length::Max, 8), true),
            Kind::Time => (bytes(Length::Max, 16), false),
            Kind::NarrowTime | Kind::Signals | Kind::CloneArgs => (bytes(Length::Max, 8), false),
            Kind::Status => (bytes(Length::Max, 4), true),
            _ => return None,
        };
        Some(PointerCopy { argument: index, what, filled })
    }
}

impl Syscall {
    /// `words` are those after the name in `signatures.txt`.
    pub(crate) fn parse(name: &'static str, words: &'static str, sets: &[Arc<Constants>]) -> Syscall {
        let (arguments, returns) = words.split_once('>').unwrap_or((words, ""));
        let argument = |word: &'static str| {
            let (name, kind) = word.split_once(':').unwrap_or((word, ""));
            Some(Argument { name, kind: Kind::parse(kind, sets)? })
        };
        let returns = match returns {
            "x" => Returns::Address,
            "fd" => Returns::Descriptor,
            "pid" => Returns::Pid,
            "never" => Returns::Never,
            _ => Returns::Number,
        };
        Syscall { name, arguments: arguments.split_whitespace().map(argument).collect(), returns }
    }

    /// Returns the kinds of the arguments that are known, in their order.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.arguments.iter().flatten().map(|argument| &argument.kind)
    }

    pub fn pointer_copies(&self, data: DataLimits) -> Vec<PointerCopy> {
        self.kinds().zip(0..).filter_map(|(kind, index)| kind.peek(index, data)).collect()
    }

    pub fn takes_descriptor(&self) -> bool {
        self.kinds().any(|kind| matches!(kind, Kind::Descriptor | Kind::Directory))
    }

    /// Returns whether the program's memory is another one when it succeeds.
    pub fn replaces_program(&self) -> bool {
        self.name.starts_with("execve")
    }
}

//! Where each version keeps what is read of it. These offsets hold for x86-64 and arm64.

use ferf_abi::frame_list::FrameList;
use ferf_diagnostic::Diagnostic;
use ferf_elf::{Elf, LinkAddress};
use ferf_unwind::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub minor: u8,
    /// Its first field is an offset in `_PyRuntime` here.
    list: FrameList,
    /// The rest are offsets in a code object, which has its file's name at [`FrameList::identity`].
    pub name: u64,
    pub first_line: u64,
    pub line_table: u64,
    /// Up to 3.10 this is a pointer to a `bytes`. Since then it is the instructions themselves.
    pub bytecode: u64,
    /// It is the size of the header of a string in ASCII.
    pub ascii_header: u64,
}

fn unsupported(what: String) -> Diagnostic {
    Diagnostic::new(
        format!("ferf cannot read {what}"),
        "use a 64-bit release of CPython 3.9 to 3.14 with the GIL, or since 3.12 run it with `-X perf`",
    )
}

impl Layout {
    pub fn of(elf: &Elf, runtime_state: u64) -> Result<Layout, Diagnostic> {
        const FINAL_RELEASE: u8 = 0xf0;
        let stated = elf
            .export("Py_Version")
            .and_then(|at| elf.loaded_from(LinkAddress(at.start))?.first_chunk().copied());
        // Before 3.11 a file does not state its version, but each one has added functions.
        let [level, _, minor, major] = match stated {
            Some(version) => version,
            None if elf.export("Py_NewRef").is_some() => [FINAL_RELEASE, 0, 10, 3],
            None if elf.export("PyCMethod_New").is_some() => [FINAL_RELEASE, 0, 9, 3],
            None => return Err(unsupported("Python 3.8 or older".to_owned())),
        };
        let version = format!("Python {major}.{minor}");
        if Arch::of_elf(elf).is_none_or(|arch| arch.word_size != 8) {
            return Err(unsupported(format!("{version} for this architecture")));
        }
        if level != FINAL_RELEASE {
            return Err(unsupported(format!("a pre-release of {version}")));
        }
        // These builds have another header in each object.
        let offsets = elf.loaded_from(LinkAddress(runtime_state)).filter(|_| minor >= 13);
        let is_free_threaded = offsets.as_ref().is_some_and(|offsets| offsets.get(16) == Some(&1));
        if is_free_threaded || (minor < 13 && elf.export("_Py_ForgetReference").is_some()) {
            return Err(unsupported(format!(
                "a build of {version} that is free-threaded or traces references"
            )));
        }
        let published = || Layout::published(minor, &offsets?);
        Layout::built_in(minor).or_else(published).filter(|_| major == 3).ok_or_else(|| unsupported(version))
    }

    /// Returns the layout of a version that publishes none. The figures are those of its headers.
    pub fn built_in(minor: u8) -> Option<Layout> {
        let v9 = Layout {
            minor,
            list: FrameList {
                first_interpreter: 32,
                next_interpreter: 0,
                first_thread: 8,
                next_thread: 8,
                pthread: 176,
                current: 24,
                through: None,
                previous: 24,
                code: 32,
                instruction: 104,
                kind: 0,
                identity: 104,
            },
            name: 112,
            first_line: 40,
            line_table: 120,
            bytecode: 48,
            ascii_header: 48,
        };
        let list = FrameList {
            first_interpreter: 40,
            first_thread: 16,
            pthread: 152,
            current: 56,
            through: Some(8),
            previous: 48,
            instruction: 56,
            kind: 68,
            identity: 112,
            ..v9.list
        };
        let v11 = Layout { list, name: 128, first_line: 72, line_table: 136, bytecode: 184, ..v9 };
        let list = FrameList {
            first_thread: 72,
            pthread: 136,
            through: Some(0),
            previous: 8,
            code: 0,
            kind: 70,
            ..list
        };
        match minor {
            9 => Some(v9),
            10 => Some(Layout { list: FrameList { instruction: 96, ..v9.list }, ..v9 }),
            11 => Some(v11),
            12 => Some(Layout { list, first_line: 68, bytecode: 192, ascii_header: 40, ..v11 }),
            _ => None,
        }
    }

    /// Since 3.13, `_PyRuntime` starts with `_Py_DebugOffsets`, whose own layout differs with the version.
    fn published(minor: u8, offsets: &[u8]) -> Option<Layout> {
        /// No structure is as large.
        const MAX_OFFSET: u64 = 1 << 20;
        // These say at which word the offsets of each structure start.
        let (thread, frame, code, string) = match minor {
            13 => (19, 28, 34, 67),
            14 => (22, 31, 39, 77),
            _ => return None,
        };
        let words = offsets.starts_with(b"xdebugpy").then_some(offsets.as_chunks::<8>().0)?;
        let word =
            |index: usize| Some(u64::from_le_bytes(*words.get(index)?)).filter(|&word| word < MAX_OFFSET);
        let list = FrameList {
            first_interpreter: word(5)?,
            next_interpreter: word(8)?,
            first_thread: word(9)?,
            next_thread: word(thread + 2)?,
            pthread: word(thread + 5)?,
            current: word(thread + 4)?,
            through: None,
            previous: word(frame + 1)?,
            code: word(frame + 2)?,
            instruction: word(frame + 3)?,
            kind: word(frame + 5)?,
            identity: word(code + 1)?,
        };
        let layout = Layout {
            minor,
            list,
            name: word(code + 3)?,
            line_table: word(code + 4)?,
            first_line: word(code + 5)?,
            bytecode: word(code + 9)?,
            ascii_header: word(string + 3)?,
        };
        // The file's name, the function's name and its qualified name are neighbours, unless the table was misread.
        (layout.name == list.identity + 16).then_some(layout)
    }

    pub fn list_at(&self, runtime_state: u64) -> FrameList {
        FrameList { first_interpreter: runtime_state.wrapping_add(self.list.first_interpreter), ..self.list }
    }

    pub fn file(&self) -> u64 {
        self.list.identity
    }

    /// Returns whether a frame is an object that an activation has to itself.
    pub fn has_frame_objects(&self) -> bool {
        self.minor <= 10
    }

    /// Returns the offset of the instruction that a frame is at, given its field and where its code's instructions start.
    pub fn instruction_offset(&self, field: u64, start: u64) -> i64 {
        match self.minor {
            ..=9 => i64::from(field as i32),
            10 => 2 * i64::from(field as i32),
            _ => field.wrapping_sub(start) as i64,
        }
    }
}

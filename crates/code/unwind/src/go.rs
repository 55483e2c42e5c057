//! Rules for Go's functions, from the frame sizes in `.gopclntab`.
//!
//! Go's runtime moves between a goroutine's stack and two of the thread's own, and the kernel copies only the one in use. The
//! function that has moved there is the first on that stack, so the walk is cut there. Only the scheduler has no callers to lose.

use ferf_gopclntab::{Function, GoTable};

use crate::rule::{Base, Row, Rule, Saved};
use crate::{Arch, aarch64, x86_64};

/// These work for a goroutine whose frames are elsewhere. The first three change stacks without a frame of their own. The others start
/// and end a signal handler, on its own stack.
const ON_OTHER_STACK: [&[u8]; 7] = [
    b"runtime.morestack",
    b"runtime.morestack_noctxt",
    b"gogo",
    b"runtime.sigtramp",
    b"runtime.cgoSigtramp",
    b"runtime.sigreturn",
    b"runtime.sigreturn__sigaction",
];

/// A signal handler makes it look as if the interrupted instruction had called one of these.
const INJECTED: [&[u8]; 2] = [b"runtime.asyncPreempt", b"runtime.sigpanic"];

/// A `Place` is an instruction of a Go function.
struct Place<'a> {
    function: Function<'a>,
    frame_size: i64,
    /// It is false for a return address.
    exact: bool,
    /// It holds the instructions from this one on.
    code: &'a [u8],
    /// It holds those from the function's entry on.
    prologue: &'a [u8],
}

/// `address` is an instruction's if `exact`, and else that of the byte before a return address. It is at `offset` in `file`.
pub(crate) fn rule(
    arch: &Arch,
    table: &GoTable,
    (file, offset): (&[u8], usize),
    address: u64,
    exact: bool,
) -> Option<Rule> {
    let function = table.function_at(address)?;
    let Some(frame_size) = function.frame_size(address) else {
        // For a callback from C, Go 1.20 and earlier make up a return address that is a function's entry.
        let next = table.function_at(address.checked_add(1)?).filter(|_| !exact)?;
        return (next.name() == b"runtime.systemstack_switch").then(|| Rule::Row((arch.at_entry)()));
    };
    match function.name() {
        name if ON_OTHER_STACK.contains(&name) => return Some(Rule::OtherStack),
        // Its own instructions still run for the goroutine. What it calls has left that for good.
        b"runtime.mcall" => return Some(if exact { Rule::OtherStack } else { Rule::Outermost }),
        _ if function.is_outermost() => return Some(Rule::Outermost),
        _ => {}
    }
    let prologue = file.get(offset.checked_sub((address - function.entry) as usize)?..)?;
    let place = Place { function, frame_size: frame_size.into(), exact, code: file.get(offset..)?, prologue };
    match arch {
        _ if std::ptr::eq(arch, &x86_64::ARCH) => Some(place.on_x86_64(arch)),
        _ if std::ptr::eq(arch, &aarch64::ARCH) => Some(place.on_aarch64(arch)),
        _ => None,
    }
}

impl Place<'_> {
    /// `cgocallback` moves to the goroutine's stack, and lays its frame out there so that its size still holds.
    fn may_have_switched(&self) -> bool {
        self.function.writes_stack_pointer() && self.function.name() != b"runtime.cgocallback"
    }

    fn is_injected(&self) -> bool {
        INJECTED.contains(&self.function.name())
    }

    /// A frame starts with the return address, and then the caller's frame pointer if it has any room.
    fn on_x86_64(&self, arch: &Arch) -> Rule {
        let frame_pointer = (self.frame_size > 0).then_some((arch.fp, Saved::At(-16)));
        // The rule for the stack pointer is that of Go's `.debug_frame`, by which `Row::framing` knows such a frame.
        let saved =
            [(arch.link, Saved::At(-8)), (arch.sp, Saved::Is(0))].into_iter().chain(frame_pointer).collect();
        let row = Row {
            base: Base::Register(arch.sp, self.frame_size + 8),
            saved,
            link: arch.link,
            signal: self.is_injected(),
        };
        if !self.may_have_switched() {
            return Rule::Row(row);
        }
        // `mov %rsp, %rbp`, or in Go 1.20 and earlier `mov %rbp, N(%rsp)` and `lea N(%rsp), %rbp`.
        let makes_frame =
            |code: &[u8]| matches!(code, [0x48, 0x89, 0xe5, ..] | [0x48, 0x89 | 0x8d, 0x6c, 0x24, ..]);
        // `add $N, %rsp; ret`.
        let is_leaving = matches!(self.code, [0x48, 0x83, 0xc4, _, 0xc3, ..]);
        let has_frame = self.prologue.windows(4).take(16).any(makes_frame);
        match (has_frame, self.exact) {
            (true, true) if self.frame_size == 0 || makes_frame(self.code) || is_leaving => Rule::Row(row),
            (true, _) => Rule::StackSwitch(Row { base: Base::Register(arch.fp, 16), ..row }),
            (false, true) => Rule::StackSwitch(row),
            (false, false) => Rule::OtherStack,
        }
    }

    /// A frame has the return address at its bottom, and the caller's frame pointer in the word below that.
    fn on_aarch64(&self, arch: &Arch) -> Rule {
        let size = self.frame_size;
        if self.is_injected() {
            // The signal handler has pushed the interrupted function's link register, which takes 16 bytes.
            let resumed = if size == 0 { Saved::In(arch.link) } else { Saved::At(-16 - size) };
            let saved = [(arch.pc, resumed), (arch.link, Saved::At(-16)), (arch.fp, Saved::At(-24))].into();
            return Rule::Row(Row {
                base: Base::Register(arch.sp, size + 16),
                saved,
                link: arch.pc,
                signal: true,
            });
        }
        let saved = [(arch.link, -size), (arch.fp, -size - 8)];
        let row = Row::plain(arch, size, if size == 0 { &[] } else { &saved });
        if !self.may_have_switched() {
            return Rule::Row(row);
        }
        // The frame pointer is the caller's at `stur x29, [sp, #-8]`, `sub x29, sp, #8`, `ldr x30, [sp], #N` and
        // `add sp, sp, #N`.
        let is_at_edge = self.code.first_chunk().map(|&word| u32::from_le_bytes(word)).is_some_and(|word| {
            matches!(word, 0xf81f_83fd | 0xd100_23fd)
                || word & 0xffe0_0fff == 0xf840_07fe
                || word & 0xffc0_03ff == 0x9100_03ff
        });
        match self.function.name() {
            // These can load another frame pointer along with the stack pointer.
            b"runtime.asmcgocall" | b"runtime.systemstack" => Rule::OtherStack,
            _ if size == 0 && self.exact => Rule::StackSwitch(row),
            _ if size == 0 => Rule::OtherStack,
            _ if is_at_edge && self.exact => Rule::Row(row),
            _ => Rule::StackSwitch(Row { base: Base::Register(arch.fp, size + 8), ..row }),
        }
    }
}

#[cfg(test)]
mod tests {
    use ferf_elf::{Elf, LinkAddress, Segment};
    use ferf_testkit::{Scratch, needs};

    use super::*;
    use crate::{Context, Snapshot, Tables};

    fn built_for(architecture: &str) -> Elf {
        let (scratch, go, source) =
            (Scratch::new("ferf"), needs::runtime("go"), needs::program("gophers.go"));
        scratch.ok(&format!(
            "CGO_ENABLED=0 GOARCH={architecture} {}/go build -o program {source}",
            go.display()
        ));
        Elf::new(std::fs::read(scratch.path("program")).unwrap().into()).unwrap()
    }

    fn rule_at(elf: &Elf, table: &GoTable, address: u64) -> Option<Rule> {
        let offset = Segment::unlink(&elf.segments(), LinkAddress(address))?.0 as usize;
        rule(Arch::of_elf(elf)?, table, (&elf.bytes, offset), address, true)
    }

    fn is_as_debug_frame_says(elf: &Elf, table: &GoTable) {
        let (tables, context, mut compared) = (Tables::new(elf).unwrap(), &mut Context::new(), 0);
        let essence =
            |row: Row| (row.base, row.saved.iter().find(|(register, _)| *register == row.link).cloned());
        for address in table.functions().flat_map(|function| (function.entry..function.end()).step_by(4)) {
            let Some(Rule::Row(row @ Row { signal: false, .. })) = rule_at(elf, table, address) else {
                continue;
            };
            let Some(Rule::Row(expected)) = tables.by_debug_frame(address, context, elf, || None) else {
                panic!("no row at {address:#x}");
            };
            assert_eq!(essence(row), essence(expected), "{address:#x}");
            compared += 1;
        }
        assert!(compared > 100_000, "{compared}");
    }

    /// The stack is what `pushCall` in Go's `signal_arm64.go` and the prologue of `asyncPreempt` leave.
    fn preempted_code_gets_its_registers_back(elf: &Elf, table: &GoTable) {
        let arch = &aarch64::ARCH;
        let function = table.functions().find(|function| function.name() == b"runtime.asyncPreempt").unwrap();
        let address = function.entry + 64;
        let size = function.frame_size(address).unwrap() as usize;
        let mut stack = vec![0; size + 32];
        stack[..8].copy_from_slice(&0x1110_u64.to_le_bytes());
        stack[size..][..8].copy_from_slice(&0x2220_u64.to_le_bytes());
        let snapshot = Snapshot::of_registers(arch, &[(arch.sp, 0x8000), (arch.pc, address)], &stack);
        let (Some(Rule::Row(row)), mut registers) = (rule_at(elf, table, address), snapshot.registers) else {
            panic!()
        };
        assert_eq!(row.apply(&snapshot, &mut registers), Ok(0x1110));
        assert_eq!(
            [arch.link, arch.sp].map(|number| registers.get(number)),
            [0x2220, 0x8010 + size as u64].map(Some)
        );
    }

    #[test]
    #[ignore = "slow"]
    fn the_rules_fit_real_programs_of_both_architectures() {
        needs!(Runtime("go"));
        for architecture in ["amd64", "arm64"] {
            let elf = built_for(architecture);
            let table = GoTable::of(&elf).unwrap().unwrap();
            is_as_debug_frame_says(&elf, &table);
            if architecture == "arm64" {
                preempted_code_gets_its_registers_back(&elf, &table);
            }
        }
    }
}

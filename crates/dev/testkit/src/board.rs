//! The machines that QEMU emulates for the tests.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::{NamedTempFile, TempPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Board {
    /// The board is x86-64 with Linux 7.3, two CPUs and no PMU.
    Pc,
    /// The board is the same with Linux 6.1.
    OldPc,
    /// The board is `Pc` with 16 CPUs in two NUMA nodes.
    WidePc,
    /// The board is `Pc` with `lockdown=confidentiality`, which lasts until the next boot. All others are arm64, with
    /// Linux 6.1.
    LockedDownPc,
    /// The board has one Cortex-A57 with a cycle counter and six others. An instruction takes a cycle, and a
    /// nanosecond.
    Pmu,
    /// The board is a virtual machine that was started with `pmu=off`.
    PmuOff,
    /// Its device tree has a Raspberry Pi's `compatible` and `model`, and no PMU node.
    NoPmuNode,
    /// The PMU's node has no `interrupts`.
    NoPmuInterrupt,
    /// The PMU's node has `status = "disabled"`.
    PmuNodeDisabled,
    /// The PMU's node is that of a core which the kernel has no driver for.
    UnknownPmu,
    /// The PMU's interrupts are routed to CPUs that do not exist.
    MiswiredPmu,
}

impl Board {
    pub(crate) fn is_arm64(self) -> bool {
        !matches!(self, Board::Pc | Board::WidePc | Board::OldPc | Board::LockedDownPc)
    }

    /// Returns where `.ci/guest/build` leaves the kernel and the initramfs.
    pub(crate) fn images(self) -> PathBuf {
        crate::installed::installed("guest").join(match self {
            Board::Pc | Board::WidePc | Board::LockedDownPc => "x86_64",
            Board::OldPc => "x86_64-6.1",
            _ => "aarch64",
        })
    }

    /// Returns QEMU's name, and the flags that describe the machine.
    pub(crate) fn emulator(self) -> impl Iterator<Item = &'static str> {
        let machine = match self {
            Board::Pc | Board::OldPc | Board::LockedDownPc => "qemu-system-x86_64 -cpu max -smp 2",
            Board::WidePc => {
                "qemu-system-x86_64 -cpu max -smp 16,sockets=2 -object memory-backend-ram,id=a,size=1G \
                 -object memory-backend-ram,id=b,size=1G -numa node,memdev=a,cpus=0-7 -numa node,memdev=b,cpus=8-15"
            }
            // Only `-icount` gives the PMU an event for instructions, and it counts those of all CPUs together.
            Board::Pmu => "qemu-system-aarch64 -M virt -cpu cortex-a57 -smp 1 -icount shift=0",
            Board::PmuOff => "qemu-system-aarch64 -M virt -cpu cortex-a57,pmu=off -smp 2",
            _ => "qemu-system-aarch64 -M virt -cpu cortex-a72 -smp 2",
        };
        // With a thread for each CPU, turning on hundreds of tracepoints can lock up both CPUs. The likely cause is
        // that QEMU 7.2 goes on running its translation of code that the kernel has just patched.
        machine.split(' ').chain("-accel tcg,thread=single -m 2048 -nic none -display none".split(' '))
    }

    /// Returns QEMU's own device tree after this board's changes, if it has any.
    pub(crate) fn device_tree(self) -> io::Result<Option<TempPath>> {
        let changes: &[&[&str]] = match self {
            Board::Pc | Board::OldPc | Board::WidePc | Board::LockedDownPc | Board::Pmu | Board::PmuOff => {
                return Ok(None);
            }
            Board::NoPmuNode => &[
                &["-r", "/pmu"],
                &["-ts", "/", "compatible", "raspberrypi,4-model-b", "brcm,bcm2711"],
                &["-ts", "/", "model", "Raspberry Pi 4 Model B Rev 1.4"],
            ],
            Board::NoPmuInterrupt => &[&["-d", "/pmu", "interrupts"]],
            Board::PmuNodeDisabled => &[&["-ts", "/pmu", "status", "disabled"]],
            Board::UnknownPmu => &[&["-ts", "/pmu", "compatible", "arm,cortex-a999-pmu"]],
            Board::MiswiredPmu => &[
                &["-tu", "/pmu", "interrupts", "0", "100", "4", "0", "101", "4"],
                &["-tu", "/pmu", "interrupt-affinity", "9998", "9999"],
            ],
        };
        let (tree, words) = (NamedTempFile::new()?.into_temp_path(), Vec::from_iter(self.emulator()));
        output_of(
            Command::new(words[0]).args(&words[1..]).arg("-M").arg(format!("dumpdtb={}", tree.display())),
        )?;
        for change in changes {
            output_of(Command::new("fdtput").arg(&tree).args(*change))?;
        }
        Ok(Some(tree))
    }
}

/// Returns ferf for arm64, brought up to date, since `cargo test` knows nothing of it. The path is empty without the
/// compilers.
pub(crate) fn arm64_ferf() -> &'static Path {
    static BUILT: LazyLock<io::Result<String>> = LazyLock::new(|| {
        output_of(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../.ci/guest/cross")))
    });
    Path::new(BUILT.as_ref().unwrap_or_else(|error| panic!("{error}")).trim_end())
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "{command:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}

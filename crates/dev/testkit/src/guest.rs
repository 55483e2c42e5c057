//! A virtual machine for whatever changes or watches a whole kernel.
//!
//! One boot of a board serves many cases of a test binary, a case at a time. The guest sees the host's files, and
//! keeps what it writes in its own RAM. `.ci/guest/init` is the other end.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::board::Board;

/// This command loads KVM's modules, until the script ends.
pub const WITH_KVM: &str = "order=/lib/modules/$(uname -r)/kvm_amd.order; xargs -n1 /sbin/insmod < $order || exit; \
    unload() { for try in $(seq 100); do /sbin/rmmod $1 && break; sleep 0.3; done; }; \
    trap 'for module in $(tac $order); do unload $module; done' EXIT;";

/// `PATIENCE` says how long a case may take, with the boot before it.
const PATIENCE: Duration = Duration::from_secs(400);

struct Guest {
    port: BufReader<UnixStream>,
    /// It holds the kernel's console and QEMU's complaints.
    log: std::fs::File,
    /// It is the device tree's file, until QEMU has read it.
    tree: Option<tempfile::TempPath>,
    /// QEMU is killed when this is dropped, or the tests end.
    _alive: std::sync::mpsc::Sender<()>,
}

impl Guest {
    fn boot(board: Board) -> io::Result<Guest> {
        let ((port, far_end), log) = (UnixStream::pair()?, tempfile::tempfile()?);
        port.set_read_timeout(Some(PATIENCE))?;
        let (mut qemu, tree) = (Command::new("setpriv"), board.device_tree()?);
        qemu.args(["--pdeathsig", "KILL"]).args(board.emulator()).args(
            "-monitor none -no-reboot -kernel kernel -initrd initramfs -serial file:/dev/stderr \
             -chardev stdio,id=cases,signal=off -device virtio-serial -device virtserialport,chardev=cases"
                .split_whitespace(),
        );
        for (tag, path) in [("host", "/")].into_iter().chain(board.is_arm64().then_some(("usr", "usr"))) {
            let share =
                format!("local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap");
            qemu.args(["-virtfs", &share]);
        }
        if let Some(tree) = &tree {
            qemu.arg("-dtb").arg(tree);
        }
        let console = if board.is_arm64() { "ttyAMA0" } else { "ttyS0" };
        let lockdown = if board == Board::LockedDownPc { " lockdown=confidentiality" } else { "" };
        qemu.arg("-append")
            .arg(format!("console={console} quiet panic=-1 mitigations=off cryptomgr.notests{lockdown}"));
        qemu.current_dir(board.images()).stderr(log.try_clone()?);
        qemu.stdin(OwnedFd::from(far_end.try_clone()?)).stdout(OwnedFd::from(far_end));
        let (alive, dropped) = std::sync::mpsc::channel();
        // The signal for a parent's death comes when the thread that started the child ends.
        std::thread::spawn(move || {
            let child = qemu.spawn();
            drop(qemu);
            let _ = dropped.recv();
            child.and_then(|mut child| child.kill().and_then(|()| child.wait()))
        });
        Ok(Guest { port: BufReader::new(port), log, tree, _alive: alive })
    }

    fn run(&mut self, script: &str) -> io::Result<Output> {
        self.port.get_mut().write_all(format!("{}\n{script}", script.len()).as_bytes())?;
        let mut line = String::new();
        self.port.read_line(&mut line)?;
        self.tree = None;
        let numbers: Vec<usize> = line.split_whitespace().map_while(|word| word.parse().ok()).collect();
        let [status, out, err] = numbers[..] else { return Err(io::ErrorKind::UnexpectedEof.into()) };
        let (mut stdout, mut stderr) = (vec![0; out], vec![0; err]);
        self.port.read_exact(&mut stdout)?;
        self.port.read_exact(&mut stderr)?;
        Ok(Output { status: ExitStatus::from_raw((status as i32) << 8), stdout, stderr })
    }
}

/// A `Slot` holds a guest from its first case on.
type Slot = Arc<Mutex<Option<Guest>>>;

/// A `Lease` is one directory's share in a guest.
pub(crate) struct Lease {
    board: Board,
    slot: Slot,
    directory: PathBuf,
}

impl Lease {
    /// Most tests need the x86-64 board, and QEMU keeps only one CPU busy, so there can be two of those.
    pub fn new(board: Board, directory: &Path) -> Lease {
        static SLOTS: Mutex<BTreeMap<Board, Vec<Slot>>> = Mutex::new(BTreeMap::new());
        let mut all = SLOTS.lock().unwrap();
        let slots = all.entry(board).or_default();
        slots.resize_with(if board == Board::Pc { 2 } else { 1 }, Slot::default);
        let slot = slots.iter().min_by_key(|slot| Arc::strong_count(slot)).unwrap().clone();
        Lease { board, slot, directory: directory.into() }
    }

    /// Runs a bash script as the guest's root. A guest that fails to answer is replaced for the next case.
    pub fn run(&self, script: &str) -> Output {
        let mut slot = self.slot.lock().unwrap_or_else(PoisonError::into_inner);
        let mut guest = slot.take().unwrap_or_else(|| Guest::boot(self.board).expect("cannot start QEMU"));
        let output = guest.run(script).unwrap_or_else(|error| {
            let _ = guest.log.rewind();
            let log = io::read_to_string(&guest.log).unwrap_or_default();
            panic!("the guest did not answer ({error}) to:\n{script}\nits console:\n{log}")
        });
        *slot = Some(guest);
        output
    }
}

impl Drop for Lease {
    /// Frees the directory's files. Otherwise they would add up in the guest's RAM, until some later test has too little.
    fn drop(&mut self) {
        let script = format!("rm -rf --one-file-system '{}'", self.directory.display());
        let mut slot = self.slot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|guest| guest.run(&script).is_err());
    }
}

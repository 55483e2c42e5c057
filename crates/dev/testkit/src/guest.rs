//! A virtual machine for whatever changes or watches a whole kernel.
//!
//! One boot of a board serves many cases of a test binary, a case at a time. The guest sees the host's files, and
//! keeps what it writes in its own RAM. `.ci/guest/init` is the other end.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Output};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::board::Board;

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

/// A `Lease` is a test's share in a guest, which is booted for its first case.
#[derive(Clone, Default)]
pub(crate) struct Lease(Arc<Mutex<Option<Guest>>>);

impl Lease {
    /// Most tests need the x86-64 board, and QEMU keeps only one CPU busy, so there can be two of those.
    pub fn new(board: Board) -> Lease {
        static GUESTS: Mutex<BTreeMap<Board, Vec<Lease>>> = Mutex::new(BTreeMap::new());
        let mut all = GUESTS.lock().unwrap();
        let guests = all.entry(board).or_default();
        guests.resize_with(if board == Board::Pc { 2 } else { 1 }, Lease::default);
        guests.iter().min_by_key(|guest| Arc::strong_count(&guest.0)).unwrap().clone()
    }
}

/// Runs a bash script as the guest's root. A guest that fails to answer is replaced for the next case.
pub(crate) fn run(board: Board, Lease(slot): &Lease, script: &str) -> Output {
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    let mut guest = slot.take().unwrap_or_else(|| Guest::boot(board).expect("cannot start QEMU"));
    let output = guest.run(script).unwrap_or_else(|error| {
        let _ = guest.log.rewind();
        let log = io::read_to_string(&guest.log).unwrap_or_default();
        panic!("the guest did not answer ({error}) to:\n{script}\nits console:\n{log}")
    });
    *slot = Some(guest);
    output
}

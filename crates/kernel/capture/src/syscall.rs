//! `perf_event_open` and its ioctls.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use ferf_abi::{Attr, Encoder};
use rustix::io::Errno;

/// A `Subject` says what an event watches.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Thread(i32),
    Cgroup(BorrowedFd<'a>),
    Everything,
}

pub(crate) struct EventFd(OwnedFd);

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl EventFd {
    /// Without a CPU, it follows its thread to any.
    pub fn open(
        attr: &Attr,
        subject: Subject,
        cpu: Option<u32>,
        leader: Option<&EventFd>,
    ) -> Result<EventFd, Errno> {
        const PID_CGROUP: libc::c_ulong = 1 << 2;
        let (pid, flags) = match subject {
            Subject::Thread(tid) => (tid, 0),
            Subject::Cgroup(directory) => (directory.as_raw_fd(), PID_CGROUP),
            Subject::Everything => (-1, 0),
        };
        let mut bytes = Encoder::default();
        attr.encode(&mut bytes);
        let leader = leader.map_or(-1, |leader| leader.0.as_raw_fd());
        let cpu = cpu.map_or(-1, |cpu| cpu as i32);
        // Nothing is forked while an event is open, so none needs `PERF_FLAG_FD_CLOEXEC` (Linux 3.14).
        // SAFETY: the buffer holds the `attr.size` bytes that the kernel reads, and on E2BIG writes to.
        let fd = unsafe {
            libc::syscall(libc::SYS_perf_event_open, bytes.out.as_mut_ptr(), pid, cpu, leader, flags)
        };
        if fd < 0 {
            return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL));
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(EventFd(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// Makes one of the requests whose argument is a plain number.
    fn command(&self, request: libc::Ioctl, argument: libc::c_long) -> io::Result<()> {
        // SAFETY: the kernel does not take the argument for an address.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), request, argument) } < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }

    pub fn set_enabled(&self, enabled: bool) -> io::Result<()> {
        self.command(libc::_IO(b'$'.into(), if enabled { 0 } else { 1 }), 0)
    }

    /// Sends this event's records to the ring of `owner`.
    pub fn redirect(&self, owner: &EventFd) -> io::Result<()> {
        self.command(libc::_IO(b'$'.into(), 5), owner.0.as_raw_fd().into())
    }

    pub fn set_paused(&self, paused: bool) -> io::Result<()> {
        self.command(libc::_IOW::<u32>(b'$'.into(), 9), paused.into())
    }

    pub fn set_filter(&self, filter: &str) -> io::Result<()> {
        let (request, filter) = (libc::_IOW::<*const u8>(b'$'.into(), 6), std::ffi::CString::new(filter)?);
        // SAFETY: `PERF_EVENT_IOC_SET_FILTER` reads a C string, which lives through the call.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), request, filter.as_ptr()) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Has a BPF program run at each sample of this event, or hit of its tracepoint, for as long as the event is open.
    pub fn set_program(&self, program: &OwnedFd) -> io::Result<()> {
        self.command(libc::_IOW::<u32>(b'$'.into(), 8), program.as_raw_fd().into())
    }

    /// Returns the id that this event's records carry.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0u64;
        // SAFETY: `PERF_EVENT_IOC_ID` writes one `u64` to the address, which is that of one.
        let result =
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::_IOR::<*mut u64>(b'$'.into(), 7), &raw mut id) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(id) }
    }
}

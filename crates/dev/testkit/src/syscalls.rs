//! What `programs/syscalls.c` does, and reading the lines of a trace.

/// `LIST` is what `syscalls list` calls between its two `getppid`s. A stack address is `PTR`.
pub const LIST: &str = r#"openat(dfd: CWD, filename: "made \"1\"\n\x1b[2J", flags: WRONLY|CREAT|TRUNC, mode: 0640) = 3
write(fd: 3<made "1"\x0a\x1b[2J>, buf: "/dev/null\x00 a"..., count: 19) = 19
dup3(oldfd: 3<made "1"\x0a\x1b[2J>, newfd: 7, flags: CLOEXEC) = 7
close(fd: 3<made "1"\x0a\x1b[2J>) = 0
openat(dfd: CWD, filename: "/dev", flags: RDONLY|DIRECTORY) = 3
openat(dfd: 3</dev>, filename: "zero", flags: RDONLY) = 4
read(fd: 4</dev/zero>, buf: "\x00\x00", count: 2) = 2
fsync(fd: 7<made "1"\x0a\x1b[2J>) = 0
close_range(fd: 3, max_fd: 7) = 0
close(fd: 7) = -1 EBADF (Bad file descriptor)
unlinkat(dfd: CWD, pathname: "missing", flag: REMOVEDIR) = -1 ENOENT (No such file or directory)
chdir(filename: 0x10<unread>) = -1 EFAULT (Bad address)
faccessat(dfd: CWD, filename: "/dev/full", mode: R|W) = 0
socket(family: LOCAL, type: STREAM|CLOEXEC) = 3
connect(fd: 3<socket>, uservaddr: { .family: LOCAL, path: "no/socket" }, addrlen: 110) = -1 ENOENT (No such file or directory)
socket(family: INET, type: DGRAM, protocol: UDP) = 4
bind(fd: 4<socket>, umyaddr: { .family: INET, port: 4242, addr: 0.0.0.0 }, addrlen: 16) = 0
getsockname(fd: 4<socket>, usockaddr: { .family: INET, port: 4242, addr: 0.0.0.0 }, usockaddr_len: PTR) = 0
pipe2(fildes: [5, 6], flags: NONBLOCK) = 0
read(fd: 5<pipe>, buf: PTR, count: 1) = -1 EAGAIN (Resource temporarily unavailable)
kill(pid: 1073741823, sig: USR1) = -1 ESRCH (No such process)
nanosleep(rqtp: { .tv_sec: 0, .tv_nsec: 300000000 }) = 0
execve(filename: "/nowhere", argv: ["one", "", "two words"]) = -1 ENOENT (No such file or directory)
syscall_999(arg0: 0x11) = -1 ENOSYS (Function not implemented)"#;

/// Returns each line without its time, its duration, its thread and its padding.
pub fn calls(trace: &str) -> Vec<String> {
    let call = |line: &str| {
        let words = line.split_once("): ")?.1.split_whitespace().skip(1).map(|word| {
            let number = word.trim_end_matches([',', ')']);
            if number.starts_with("0x") && number.len() > 12 {
                word.replace(number, "PTR")
            } else {
                word.to_owned()
            }
        });
        Some(words.collect::<Vec<_>>().join(" "))
    };
    trace.lines().filter_map(call).collect()
}

/// Returns the part of a trace that [`LIST`] is about.
pub fn listed(trace: &str) -> String {
    calls(trace).split(|call| call.starts_with("getppid(")).nth(1).unwrap_or_default().join("\n")
}

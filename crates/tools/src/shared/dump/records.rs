//! A side-band record in one line, as `script --show-*-events` and `report -D` have it.

use ferf_abi::Record;
use ferf_abi::sideband::{FileIdentity, Mmap, Sideband, protection};

use crate::shared::text::{Text, put, shown};

/// Writes `PERF_RECORD_NAME`, what the record says, and a newline. `id` is the record's sample id.
pub(crate) fn describe(out: &mut Vec<u8>, record: &Record, id: u64) {
    out.text("PERF_RECORD_").text(record.kind.name().unwrap_or("UNKNOWN"));
    match Sideband::parse(record).unwrap_or(Sideband::Other) {
        Sideband::Mmap(map) => mmap(out, &map),
        Sideband::Comm { pid, tid, name, exec } => {
            put!(out, "{}: {}:{pid}/{tid}", if exec { " exec" } else { "" }, shown(name))
        }
        Sideband::Fork { task, .. } | Sideband::Exit(task) => {
            put!(out, "({}:{}):({}:{})", task.pid, task.tid, task.ppid, task.ptid)
        }
        Sideband::Lost { count, .. } => put!(out, " lost {count}"),
        Sideband::LostSamples { count } => put!(out, ": id:{id}: lost samples :{count}"),
        Sideband::FilteredSamples { count } => put!(out, ": id:{id}: lost samples :{count} (BPF)"),
        Sideband::Throttle { time, id, stream_id, .. } => {
            put!(out, ": time: {time} id: {id} stream_id: {stream_id}")
        }
        Sideband::Switch { out: leaving, preempted, other } => {
            put!(
                out,
                " {:11}",
                if !leaving {
                    "IN"
                } else if preempted {
                    "OUT preempt"
                } else {
                    "OUT"
                }
            );
            if let Some((pid, tid)) = other {
                put!(out, "  {} pid/tid: {pid:5}/{tid:<5}", if leaving { "next" } else { "prev" });
            }
        }
        Sideband::Namespaces { pid, tid, links } => {
            put!(out, " {pid}/{tid} - nr_namespaces: {}\n\t\t[", links.len() / 2);
            let links: Vec<u64> = links.iter().collect();
            for (index, link) in links.chunks_exact(2).enumerate() {
                let name =
                    ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"].get(index).unwrap_or(&"UNKNOWN");
                out.text(if index == 0 {
                    ""
                } else if index % 4 == 0 {
                    ", \n\t\t "
                } else {
                    ", "
                });
                out.text(format!("{index}/{name}: {}/", link[0])).prefixed_hex(link[1]);
            }
            out.text("]");
        }
        Sideband::Ksymbol { start, len, kind, flags, name } => {
            put!(out, " addr {start:x} len {len} type {kind} flags {flags:#x} name {}", shown(name));
        }
        Sideband::BpfEvent { kind, flags, id } => put!(out, " type {kind}, flags {flags}, id {id}"),
        Sideband::Cgroup { id, path } => put!(out, " cgroup: {id} {}", shown(path)),
        Sideband::TextPoke { address, old, new } => {
            put!(out, " {address:x} old len {} new len {}", old.len(), new.len());
            for (label, bytes) in
                [("Old", old), ("New", new)].into_iter().filter(|(_, bytes)| !bytes.is_empty())
            {
                put!(
                    out,
                    "\n            {label} bytes:{}",
                    bytes.iter().map(|byte| format!(" {byte:02x}")).collect::<String>()
                );
            }
        }
        Sideband::Aux { offset, size, flags } => {
            let letters: String = "TOP"
                .chars()
                .enumerate()
                .filter(|(bit, _)| flags >> bit & 1 != 0)
                .map(|(_, letter)| letter)
                .collect();
            out.text(" offset: ")
                .prefixed_hex(offset)
                .text(" size: ")
                .prefixed_hex(size)
                .text(" flags: ")
                .prefixed_hex(flags);
            put!(out, " [{letters}]");
        }
        Sideband::ItraceStart { pid, tid } => put!(out, " pid: {pid} tid: {tid}"),
        Sideband::Read { pid, tid, .. } => put!(out, ": {pid} {tid}"),
        Sideband::Other => {}
    }
    out.text("\n");
}

fn mmap(out: &mut Vec<u8>, map: &Mmap) {
    put!(out, " {}/{}: [", map.pid, map.tid);
    out.prefixed_hex(map.start).text("(").prefixed_hex(map.len).text(") @ ").prefixed_hex(map.pgoff);
    match map.identity {
        FileIdentity::PathOnly => put!(out, "]: {}", if map.is_executable() { 'x' } else { 'r' }),
        FileIdentity::Inode { major, minor, inode, generation } => {
            put!(out, " {major:02x}:{minor:02x} {inode} {generation}]: ")
        }
        FileIdentity::BuildId(id) => put!(out, " <{}>]: ", id.map(|id| id.to_string()).unwrap_or_default()),
    }
    if map.identity != FileIdentity::PathOnly {
        let rights = [(protection::READ, b'r'), (protection::WRITE, b'w'), (protection::EXEC, b'x')];
        out.text(rights.map(|(bit, letter)| if map.prot & bit != 0 { letter } else { b'-' }));
        out.text(if map.flags & protection::MAP_SHARED != 0 { "s" } else { "p" });
    }
    out.text(" ").name(map.path);
}

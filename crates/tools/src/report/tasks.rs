//! `report --tasks` and `--mmaps`.

use ferf_abi::CpuMode;
use ferf_abi::sideband::{FileIdentity, Mmap, Sideband, protection};
use ferf_jit::Ranges;
use ferf_samples::{Item, Print, Resolver, ThreadSample};
use foldhash::HashMap;

use crate::shared::text::{Text, put};

struct Task {
    pid: i32,
    tid: i32,
    /// It holds the id of the thread that started it, and that one's index.
    parent: Option<(i32, usize)>,
    name: Option<Vec<u8>>,
    /// It is an index into [`Tasks::spaces`].
    space: usize,
}

/// `Tasks` follows all records, and keeps each thread as it was last.
pub struct Tasks {
    all: Vec<Task>,
    latest: HashMap<i32, usize>,
    /// Each address space has indexes into `maps`.
    spaces: Vec<Ranges<usize>>,
    maps: Vec<(Mmap<'static>, Vec<u8>)>,
}

impl Tasks {
    pub fn new() -> Tasks {
        let (all, latest, spaces, maps) = Default::default();
        let mut tasks = Tasks { all, latest, spaces, maps };
        let idle = tasks.find(0, 0);
        tasks.all[idle].name = Some(b"swapper".to_vec());
        tasks
    }

    fn find(&mut self, pid: i32, tid: i32) -> usize {
        self.latest.get(&tid).copied().unwrap_or_else(|| self.add(pid, tid))
    }

    fn add(&mut self, pid: i32, tid: i32) -> usize {
        let space = if pid == tid {
            self.spaces.push(Ranges::default());
            self.spaces.len() - 1
        } else {
            let leader = self.find(pid, pid);
            self.all[leader].space
        };
        self.all.push(Task { pid, tid, parent: None, name: None, space });
        self.latest.insert(tid, self.all.len() - 1);
        self.all.len() - 1
    }

    pub fn write(&self, out: &mut Vec<u8>, with_maps: bool) {
        put!(out, "# {:>8} {:>8} {:>8}  comm\n", "pid", "tid", "ppid");
        let mut children = HashMap::<Option<usize>, Vec<usize>>::default();
        for (index, task) in self.all.iter().enumerate() {
            children.entry(task.parent.map(|(_, parent)| parent)).or_default().push(index);
        }
        let mut below = |parent, level: usize| {
            let mut tasks = children.remove(&parent).unwrap_or_default();
            tasks.sort_by_key(|&index| std::cmp::Reverse((self.all[index].tid, index)));
            tasks.into_iter().map(move |index| (index, if index == 0 { 0 } else { level + 1 }))
        };
        let mut waiting = Vec::from_iter(below(None, 0));
        while let Some((index, level)) = waiting.pop() {
            let Task { pid, tid, parent, ref name, space } = self.all[index];
            put!(out, "  {pid:8} {tid:8} {:8} |", parent.map_or(-1, |(id, _)| id));
            out.spaces(level).name(name.as_deref().unwrap_or(format!(":{tid}").as_bytes())).text("\n");
            for (part, map) in self.spaces[space].within(0..u64::MAX).filter(|_| with_maps) {
                write_map(out.spaces(32 + level), part, &self.maps[map]);
            }
            waiting.extend(below(Some(index), level));
        }
    }
}

fn write_map(out: &mut Vec<u8>, part: std::ops::Range<u64>, (map, path): &(Mmap, Vec<u8>)) {
    let right = |bit, letter| if map.prot & bit != 0 { letter } else { b'-' };
    put!(out, "{:x}-{:x} ", part.start, part.end);
    out.text([right(protection::READ, b'r'), right(protection::WRITE, b'w'), right(protection::EXEC, b'x')]);
    out.text(if map.flags & protection::MAP_SHARED != 0 { "s" } else { "p" });
    put!(out, " {:08x} ", map.pgoff.wrapping_add(part.start - map.start));
    match map.identity {
        FileIdentity::BuildId(Some(id)) => put!(out, "{id}"),
        FileIdentity::Inode { inode: inode @ 1.., .. } => put!(out, "{inode}"),
        _ => {}
    }
    out.text(" ").name(path).text("\n");
}

impl Print for Tasks {
    fn sample(&mut self, _: &Resolver, sample: &ThreadSample, _: &mut Vec<u8>) {
        let who = &sample.fields.who;
        if who.tid >= 0 {
            self.find(who.pid, who.tid);
        }
    }

    fn record(&mut self, _: &Resolver, item: &Item, _: &mut Vec<u8>) {
        match Sideband::parse(&item.record) {
            Ok(Sideband::Fork { task, synthesized }) => {
                let (parent, child) = (self.find(task.ppid, task.ptid), self.add(task.pid, task.tid));
                self.all[child].parent = Some((task.ptid, parent));
                self.all[child].name = self.all[parent].name.clone();
                if task.pid == task.tid && !synthesized {
                    self.spaces[self.all[child].space] = self.spaces[self.all[parent].space].clone();
                }
            }
            Ok(Sideband::Comm { pid, tid, name, exec }) => {
                let task = self.find(pid, tid);
                self.all[task].name = Some(name.to_vec());
                if exec {
                    self.spaces[self.all[task].space] = Ranges::default();
                }
            }
            Ok(Sideband::Mmap(map)) if map.mode == CpuMode::User => {
                let task = self.find(map.pid, map.tid);
                self.spaces[self.all[task].space]
                    .insert(map.start..map.start.saturating_add(map.len), self.maps.len());
                self.maps.push((Mmap { path: b"", ..map }, map.path.to_vec()));
            }
            _ => {}
        }
    }

    fn needs_history(&self) -> bool {
        true
    }
}

//! Each piece of work on each CPU, with its name.

use std::hash::BuildHasher;
use std::ops::Index;

use ferf_profile::grown;
use ferf_profile::traced::{Callers, Traced};
use ferf_samples::KernelNames;
use foldhash::HashMap;

use super::Filter;
use crate::kwork::classes::Class;
use crate::shared::text::{Text, put};

#[derive(Clone, Copy)]
pub struct WorkId(pub usize);

pub struct Work {
    pub class: Class,
    pub cpu: usize,
    /// It is the interrupt's number, the softirq's vector, or the address of the `work_struct`.
    pub number: u64,
    /// It is the text for the column of names, such as `(s)TIMER:1`, and fills that column.
    pub label: Vec<u8>,
    /// It is true if the work passes `-C` and `-n`.
    pub is_picked: bool,
}

const LABEL_WIDTH: usize = 30;

/// Linux has ten softirqs.
const VECTORS: usize = 16;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    class: Class,
    cpu: u32,
    number: u64,
    /// It tells apart the devices that share an interrupt, and the functions whose work items had one address in turn.
    handler: u64,
}

pub struct Works {
    all: Vec<Work>,
    ids: HashMap<Key, WorkId>,
    /// It saves hashing for the commonest events. The index is made of a CPU and a vector.
    softirqs: Vec<Option<WorkId>>,
    functions: Callers,
}

impl Index<WorkId> for Works {
    type Output = Work;

    #[inline]
    fn index(&self, id: WorkId) -> &Work {
        &self.all[id.0]
    }
}

impl Default for Works {
    fn default() -> Works {
        Works {
            all: Vec::new(),
            ids: HashMap::default(),
            softirqs: Vec::new(),
            functions: Callers::new(0, true),
        }
    }
}

/// Returns the name that the recorded kernel prints for a softirq, as in `vec=1 [action=TIMER]`.
fn softirq_name(sample: &Traced) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    sample.with_sample(|resolver, whole| {
        if let Some((format, payload)) = resolver.payload(whole) {
            format.print(&mut text, payload, &mut KernelNames::default().at(resolver, whole));
        }
    });
    let (name, _) = str::from_utf8(&text).ok()?.split_once("action=")?.1.split_once(']')?;
    // A vector that the kernel has no name for is printed as a number.
    name.starts_with(char::is_alphabetic).then(|| name.into())
}

impl Works {
    /// Returns the work of an entry, or of any event of a softirq. Other events lack the name.
    #[inline]
    pub fn find(&mut self, class: Class, sample: &Traced, filter: &Filter) -> WorkId {
        let number = sample.number(0);
        if class != Class::Softirq || number >= VECTORS as u64 {
            return self.look_up(class, number, sample, filter);
        }
        let slot = sample.cpu * VECTORS + number as usize;
        self.softirqs.get(slot).copied().flatten().unwrap_or_else(|| {
            let id = self.look_up(class, number, sample, filter);
            *grown(&mut self.softirqs, slot).insert(id)
        })
    }

    fn look_up(&mut self, class: Class, number: u64, sample: &Traced, filter: &Filter) -> WorkId {
        let handler = match class {
            Class::Irq => self.ids.hasher().hash_one(sample.text(1)),
            _ => sample.number(1),
        };
        let key = Key { class, cpu: sample.cpu as u32, number, handler };
        self.ids.get(&key).copied().unwrap_or_else(|| self.add(key, sample, filter))
    }

    #[cold]
    fn add(&mut self, key: Key, sample: &Traced, filter: &Filter) -> WorkId {
        let Key { class, number, handler, .. } = key;
        let (prefix, name) = match class {
            Class::Softirq => ("(s)", softirq_name(sample).unwrap_or_else(|| "[unknown]".into())),
            Class::Workqueue => {
                let name = self.functions.in_kernel(sample, handler).map(|id| self.functions[id].name());
                let name = name.filter(|name| !name.is_empty());
                ("(w)", name.map_or_else(|| format!("{number:#x}").into(), Vec::from))
            }
            Class::Irq | Class::Sched => ("", sample.text(1).into()),
        };
        let mut whole = Vec::new();
        whole.text(prefix).name(&name);
        if class != Class::Workqueue {
            put!(&mut whole, ":{}", number as i32);
        }
        // As in perf, the column's last place stays empty. A character is never cut in two.
        let is_boundary = |&end: &usize| whole.get(end).is_none_or(|byte| byte & 0xc0 != 0x80);
        let cut = &whole[..(0..=whole.len().min(LABEL_WIDTH - 1)).rfind(is_boundary).unwrap_or(0)];
        // A name works as the kernel has it, and as it is copied from a table.
        let [bare, bare_cut] = [&whole[..], cut].map(|label| label.get(prefix.len()..).unwrap_or_default());
        let is_picked = filter.has_cpu(sample.cpu) && filter.has_name(&[&name, &whole, cut, bare, bare_cut]);
        let mut label = Vec::new();
        label.left(cut, LABEL_WIDTH);
        let id = WorkId(self.all.len());
        self.all.push(Work { class, cpu: sample.cpu, number, label, is_picked });
        self.ids.insert(key, id);
        id
    }
}

//! Dropping what is known of the generated code of processes that have ended.

use ferf_process::Processes;

use super::Jits;

/// Keeps the items that are `wanted`, and returns each item's new index.
fn thin_out<T>(items: &mut Vec<T>, wanted: impl Fn(usize, &T) -> bool) -> Vec<Option<usize>> {
    let (mut indexes, mut kept) = (Vec::new(), 0..);
    items.retain(|item| {
        indexes.push(wanted(indexes.len(), item).then(|| kept.next()).flatten());
        indexes[indexes.len() - 1].is_some()
    });
    indexes
}

impl Jits {
    /// Keeps the processes that `model` knows. The dumps must be read again before anything is applied.
    pub fn forget(&mut self, model: &Processes) {
        self.current.retain(|&pid, _| model.knows(pid));
        let processes =
            thin_out(&mut self.processes, |index, process| self.current.get(&process.pid) == Some(&index));
        let histories = thin_out(&mut self.histories, |index, history| match history.process {
            Some(process) => processes[process].is_some(),
            None => self.announced.values().any(|&announced| announced == index),
        });
        let move_to =
            |indexes: &[Option<usize>], index: &mut usize| *index = indexes[*index].unwrap_or(*index);
        let owners = self.histories.iter_mut().flat_map(|history| &mut history.process);
        self.current.values_mut().chain(owners).for_each(|index| move_to(&processes, index));
        let owned = self.processes.iter_mut().flat_map(|process| &mut process.histories);
        self.announced.values_mut().chain(owned).for_each(|index| move_to(&histories, index));
        self.due.clear();
        (self.read, self.rewrite) = (self.histories.len(), Default::default());
    }

    pub fn objects(&self) -> impl Iterator<Item = u32> {
        let mapped = self.processes.iter().flat_map(|process| process.runtimes.iter().chain(&process.arenas));
        mapped.chain(self.histories.iter().flat_map(|history| &history.objects)).copied()
    }
}

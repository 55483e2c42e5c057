//! A recording as a list of steps for each task, which a [`super::player::Player`] can act out.
//!
//! A task only ever waits for a step that came earlier in the recording, so a plan cannot deadlock.

use ferf_profile::traced::{ByTask, TaskId, Tasks, Traced};

use super::{Event, State, Turn, Watch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The task uses so many nanoseconds of CPU time.
    Run(u64),
    /// The task sleeps for so many nanoseconds, because no task ended the sleep: an interrupt did, or the wakeup was
    /// not recorded.
    Sleep(u64),
    /// The task sleeps until a `Wake`.
    Wait,
    /// The task wakes the part with this index.
    Wake(usize),
}

/// A `Part` is what one task does.
pub struct Part {
    pub tid: i32,
    pub name: Box<[u8]>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    /// It has been asleep since the start, if it is not running.
    #[default]
    Unseen,
    Asleep(u64),
    Runnable,
    /// The time before this is in its steps already.
    Running(u64),
}

#[derive(Default)]
struct Actor {
    part: Option<usize>,
    phase: Phase,
}

#[derive(Default)]
pub struct Planner {
    parts: Vec<(TaskId, Vec<Step>)>,
    actors: ByTask<Actor>,
    start: Option<u64>,
}

impl Planner {
    fn part(&mut self, task: TaskId) -> usize {
        *self.actors.at(task).part.get_or_insert_with(|| {
            self.parts.push((task, Vec::new()));
            self.parts.len() - 1
        })
    }

    fn push(&mut self, task: TaskId, step: Step) {
        let part = self.part(task);
        self.parts[part].1.push(step);
    }

    /// Adds the time that the task has run, and leaves it in `phase`.
    fn ran(&mut self, task: TaskId, phase: Phase, sample: &Traced) {
        if let Phase::Running(since) = std::mem::replace(&mut self.actors.at(task).phase, phase)
            && sample.losses.none_on_cpu_since(sample.cpu, since)
        {
            self.push(task, Step::Run(sample.time.saturating_sub(since)));
        }
    }

    fn wake(&mut self, task: TaskId, waker: Option<TaskId>, sample: &Traced) {
        let since = match self.actors.at(task).phase {
            Phase::Unseen => self.start.unwrap_or(sample.time),
            Phase::Asleep(since) => since,
            Phase::Runnable | Phase::Running(_) => return,
        };
        self.actors.at(task).phase = Phase::Runnable;
        match waker.filter(|&waker| matches!(self.actors.at(waker).phase, Phase::Running(_))) {
            Some(waker) => {
                self.ran(waker, Phase::Running(sample.time), sample);
                let part = self.part(task);
                self.push(waker, Step::Wake(part));
                self.push(task, Step::Wait);
            }
            None => self.push(task, Step::Sleep(sample.time.saturating_sub(since))),
        }
    }

    pub fn parts(&mut self, tasks: &Tasks) -> Vec<Part> {
        let part =
            |(id, steps): (TaskId, _)| Part { tid: tasks[id].tid, name: tasks[id].name.clone(), steps };
        self.parts.drain(..).map(part).collect()
    }
}

impl Watch for Planner {
    fn event(&mut self, event: &Event, turns: &[Option<Turn>], sample: &mut Traced, _: &mut Vec<u8>) {
        self.start.get_or_insert(sample.time);
        match *event {
            Event::Switch(ref switch) => {
                let phase = if switch.state == State::RUNNABLE {
                    Phase::Runnable
                } else {
                    Phase::Asleep(sample.time)
                };
                if switch.ended.is_none() {
                    self.actors.at(switch.previous).phase = phase;
                }
                self.ran(switch.previous, phase, sample);
                // The idle tasks never count as running, so they get no part.
                if !sample.tasks[switch.next.task].is_idle() {
                    self.wake(switch.next.task, None, sample);
                    self.actors.at(switch.next.task).phase = Phase::Running(sample.time);
                }
            }
            Event::Wakeup { task, by_interrupt } if !sample.tasks[task].is_idle() => {
                let running = turns.get(sample.cpu).copied().flatten().map(|turn| turn.task);
                let waker =
                    Some(sample.current()).filter(|&current| !by_interrupt && running == Some(current));
                self.wake(task, waker, sample);
            }
            _ => {}
        }
    }
}

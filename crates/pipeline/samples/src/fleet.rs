//! Several recordings under one numbering of events, objects, names and hosts.

use std::sync::Arc;

use ferf_process::{NameId, Processes};
use ferf_recording::feature::id;
use ferf_recording::{Event, Metadata};
use ferf_symbols::Object;
use foldhash::HashMap;

use crate::resolver::FleetNames;
use crate::{Mentioned, ObjectId, Resolver, Session};

/// Its resolver names what results have been [admitted](Fleet::admit). A fleet of one is that recording as it is.
pub struct Fleet {
    pub sessions: Vec<Session>,
    metadata: Metadata,
    processes: Processes,
    objects: Vec<Arc<Object>>,
    /// The key is the object's address in memory, since recordings share those that are the same.
    object_ids: HashMap<usize, ObjectId>,
    fleet_names: FleetNames,
}

/// A `Renumbering` holds the fleet's numbers for one recording's own.
pub struct Renumbering {
    pub host: u32,
    pub events: Vec<usize>,
    pub objects: HashMap<ObjectId, ObjectId>,
}

/// A tracepoint whose fields differ between kernels is two events.
fn is_same(a: &Event, b: &Event) -> bool {
    let fields = |event| Event::field_names(event);
    a.name == b.name && fields(a).eq(fields(b))
}

impl Fleet {
    /// `sessions` is not empty, and several have one [`ferf_symbols::Common`].
    pub fn new(sessions: Vec<Session>) -> Fleet {
        let (metadata, processes, objects, object_ids, fleet_names) = Default::default();
        let mut fleet = Fleet { sessions, metadata, processes, objects, object_ids, fleet_names };
        if let [first, _, ..] = &fleet.sessions[..] {
            fleet.metadata = first.recording.metadata.clone();
            (0..fleet.sessions.len()).for_each(|member| _ = fleet.events(member));
        }
        fleet
    }

    pub fn is_lone(&self) -> bool {
        self.sessions.len() == 1
    }

    /// It has no mappings, so it cannot resolve samples.
    pub fn resolver(&self) -> Resolver<'_> {
        let Fleet { metadata, processes, objects, fleet_names, .. } = self;
        match self.sessions[0].resolver() {
            lone if self.is_lone() => lone,
            first => Resolver {
                metadata,
                processes,
                objects,
                kernel: None,
                fleet_names: Some(fleet_names),
                ..first
            },
        }
    }

    pub fn samples(&self) -> u64 {
        self.sessions.iter().map(|session| session.tally().samples()).sum()
    }

    pub fn lost(&self) -> u64 {
        self.sessions.iter().fold(0, |sum, session| sum.saturating_add(session.tally().lost()))
    }

    /// Returns the fleet's number for each event of a recording. Events go by name.
    pub fn events(&mut self, member: usize) -> Vec<usize> {
        let (own, mut numbers) = (&self.sessions[member].recording.metadata, Vec::new());
        if self.is_lone() {
            return (0..own.events.len()).collect();
        }
        let all = &mut self.metadata;
        let mut free = std::collections::VecDeque::from_iter(0..all.events.len());
        for event in &own.events {
            let place = free.iter().position(|&number| is_same(&all.events[number], event));
            let number = place.and_then(|place| free.remove(place)).unwrap_or(all.events.len());
            all.events.extend((number == all.events.len()).then(|| event.clone()));
            numbers.push(number);
        }
        if let Some(mark) = own.features.get(&id::BRANCH_STACK) {
            all.features.insert(id::BRANCH_STACK, mark.clone());
        }
        numbers
    }

    /// Takes in what a result of one of several recordings refers to.
    pub fn admit(&mut self, member: usize, mentioned: &Mentioned) -> Renumbering {
        let events = self.events(member);
        let (session, fleet_names) = (&self.sessions[member], &mut self.fleet_names);
        let resolver = session.resolver();
        let host = fleet_names
            .hosts
            .iter()
            .position(|host| host == resolver.host())
            .unwrap_or(fleet_names.hosts.len());
        fleet_names.hosts.extend((host == fleet_names.hosts.len()).then(|| resolver.host().to_owned()));
        for &task in &mentioned.tasks {
            if let Some(name) = resolver.processes.last_name(task) {
                fleet_names
                    .tasks
                    .insert((host as u32, task), self.processes.intern(resolver.processes.name(name)));
            }
        }
        let mut objects = HashMap::default();
        for &own in &mentioned.objects {
            let object = &resolver.objects[own.index()];
            let number = self.object_ids.entry(Arc::as_ptr(object).addr()).or_insert_with(|| {
                self.objects.push(object.clone());
                fleet_names.symbolizers.push(session.symbolizer.clone());
                fleet_names.runtime_frames.push(session.index.runtime_frames.clone());
                ObjectId(self.objects.len() as u32 - 1)
            });
            objects.insert(own, *number);
        }
        Renumbering { host: host as u32, events, objects }
    }

    /// Returns the fleet's id for a name of one of several recordings.
    pub fn name(&mut self, member: usize, name: NameId) -> NameId {
        self.processes.intern(self.sessions[member].index.processes.name(name))
    }
}

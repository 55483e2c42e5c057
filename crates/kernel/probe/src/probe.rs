//! From a request to the definitions that the kernel takes.

use ferf_diagnostic::{Diagnostic, diagnostic};
use rustix::io::Errno;

use crate::fetch::Field;
use crate::fields::Fields;
use crate::places::Point;
use crate::syntax::{Place, Request, Within};
use crate::target::Kind;
use crate::words::identifier;
use crate::{Choice, Definition, Error, Location, Result, Target, cached_markers, kallsyms};

/// This is what stands in where a variable is gone in one of several copies. perf uses the same number.
const UNAVAILABLE: &str = "0xdeade12d";

/// A `Probe` is a request with all its points.
pub struct Probe {
    pub request: Request,
    /// Each has the name of what it is in, which is empty for the kernel.
    pub definitions: Vec<(Definition, String)>,
}

/// Gives each point the fields that only others have, because the points of an event must have the same.
fn fill(all: &mut [Vec<Field>]) -> Vec<(String, usize)> {
    let (mut union, mut filled) = (Vec::<Field>::new(), Vec::new());
    for field in all.iter().flatten().filter(|field| field.name.is_some()) {
        union.extend(union.iter().all(|known| known.name != field.name).then(|| field.clone()));
    }
    for wanted in &union {
        let lacking: Vec<_> =
            all.iter_mut().filter(|fields| fields.iter().all(|field| field.name != wanted.name)).collect();
        filled.extend(wanted.name.clone().map(|name| (name, lacking.len())).filter(|&(_, count)| count > 0));
        let is_text = wanted.kind.as_deref().is_some_and(|kind| kind.ends_with("string"));
        let fetch = if is_text { "\\\"(unavailable)\"".to_owned() } else { format!("\\{UNAVAILABLE}") };
        lacking.into_iter().for_each(|fields| fields.push(Field { fetch: fetch.clone(), ..wanted.clone() }));
    }
    let order = |field: &Field| union.iter().position(|known| known.name == field.name);
    all.iter_mut().for_each(|fields| fields.sort_by_key(order));
    filled
}

fn plain(name: &str) -> String {
    identifier(name.split(['.', '@']).find(|part| !part.is_empty()).unwrap_or(name))
}

impl Request {
    /// Returns the usual name of its event, if it is for a line of one function.
    pub fn name_of_line(&self) -> Option<String> {
        match &self.place {
            Place::Function { name, within: Within::Line(line @ 1..), .. } if !name.is_wild() => {
                Some(format!("{}_L{line}", plain(&name.text)))
            }
            _ => None,
        }
    }
}

impl Target {
    fn location(&self, point: &Point, returns: bool) -> Result<Location> {
        let (Kind::Program(path), Some(binary)) = (&self.kind, self.binary) else {
            return self.kernel_location(point.address, &point.name, returns).map(Location::Kernel);
        };
        let offset =
            binary.offset_of(point.address).filter(|_| binary.is_code(point.address)).ok_or_else(|| {
                Error::absent(
                    format!("{} is not in the code that {} loads", point.name, self.name),
                    "name the linked program or library",
                )
            })?;
        let semaphore = point
            .marker
            .as_ref()
            .and_then(|marker| binary.offset_of(marker.semaphore?))
            .map(|offset| offset.0);
        Ok(Location::Program { path: path.clone(), offset: offset.0, semaphore })
    }

    /// Returns the fields of each point. An argument must be found at one of them at least.
    fn fields(
        &self,
        request: &Request,
        points: &[Point],
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Vec<Field>>> {
        let mut all: Vec<_> =
            points.iter().map(|point| Fields { target: self, point, notes }.of_marker()).collect();
        for argument in &request.arguments {
            let found: Vec<_> =
                points.iter().map(|point| Fields { target: self, point, notes }.of(argument)).collect();
            let errors = || found.iter().filter_map(|fields| fields.as_ref().err());
            let must_exist = errors().count() == points.len() || !self.options.features.immediates;
            if let Some(error) = errors().find(|error| must_exist || error.errno != Errno::NOENT) {
                return Err(error.clone());
            }
            let mut found: Vec<Vec<Field>> = found.into_iter().map(Result::unwrap_or_default).collect();
            for (name, count) in fill(&mut found) {
                notes.push(diagnostic!("{name} is not available at {count} of the {} points of {}, and reads {UNAVAILABLE} there", points.len(), request.place));
            }
            all.iter_mut().zip(found).for_each(|(fields, more)| fields.extend(more));
        }
        for fields in &mut all {
            for index in 0..fields.len() {
                let taken =
                    |name: &str| fields[..index].iter().any(|field| field.name.as_deref() == Some(name));
                fields[index].name =
                    fields[index].name.as_deref().map(|name| crate::words::unused(name, 32, taken));
            }
        }
        Ok(all)
    }

    fn names(&self, request: &Request, point: &Point) -> (String, String) {
        let group = match (&point.marker, &self.kind) {
            (Some(marker), _) => identifier(&marker.provider),
            (_, Kind::Program(path)) => {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                format!(
                    "probe_{}",
                    file.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_')
                        .next()
                        .unwrap_or_default()
                )
            }
            _ => "probe".to_owned(),
        };
        let event = request.name_of_line().unwrap_or_else(|| match &request.place {
            Place::Function { name, .. } if !name.is_wild() => plain(&name.text),
            _ => plain(&point.name),
        });
        (request.group.clone().unwrap_or(group), request.event.clone().unwrap_or(event))
    }

    fn definitions(
        &self,
        request: &Request,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<(Definition, String)>> {
        let (returns, typed) =
            (request.place.returns(), request.arguments.iter().any(|argument| argument.needs_types()));
        let mut points = self.points(&request.place, typed, notes)?;
        if typed && matches!(request.place, Place::Function { within: Within::Entry | Within::Line(0), .. }) {
            points.iter_mut().for_each(|point| self.skip_prologue(point));
        }
        let (mut locations, mut refusals) = (Vec::new(), Vec::new());
        points.retain(|point| {
            self.location(point, returns)
                .map(|found| locations.push(found))
                .map_err(|why| refusals.push(why))
                .is_ok()
        });
        if points.is_empty() {
            return Err(refusals.swap_remove(0));
        }
        notes.extend(
            refusals.iter().map(|why| {
                diagnostic!("a point of {} is left out, because {}", request.place, why.cause.what)
            }),
        );
        let fields = self.fields(request, &points, notes)?;
        let definition = |((point, location), fields)| {
            let (group, event) = self.names(request, point);
            (Definition { group, event, returns, location, fields }, self.name.clone())
        };
        Ok(points.iter().zip(locations).zip(fields).map(definition).collect())
    }

    /// Without a program or a module, a marker is looked for in the build-id cache, and a function that the
    /// kernel lacks in the loaded modules. `notes` gets what the user should know.
    pub fn probe(&self, request: Request, notes: &mut Vec<Diagnostic>) -> Result<Probe> {
        let within = |choice: Choice, notes: &mut Vec<Diagnostic>| {
            Target::open(&choice, &self.options)?.definitions(&request, notes)
        };
        let definitions = match (&self.kind, &request.place) {
            (Kind::Kernel, Place::Marker { .. }) => {
                let programs = cached_markers(&self.options.search)
                    .into_iter()
                    .filter(|(path, id, _)| ferf_elf::build_id(path) == Some(*id));
                let found: Vec<_> =
                    programs.flat_map(|(path, ..)| within(Choice::Program(path), notes)).flatten().collect();
                let what = format!(
                    "Probe point '{}' not found: no program in the build-id cache has that marker",
                    request.place
                );
                Some(found)
                    .filter(|found| !found.is_empty())
                    .ok_or(Error::absent(what, "name the program with -x"))?
            }
            (Kind::Kernel, Place::Function { name, .. }) if !self.options.offline => {
                self.definitions(&request, notes).or_else(|error| {
                    let module = self
                        .address_of(&name.text)
                        .is_none()
                        .then(|| kallsyms::module_with(&name.text))
                        .flatten();
                    within(Choice::Module(module.ok_or(error)?.into()), notes)
                })?
            }
            _ => self.definitions(&request, notes)?,
        };
        let mut said = foldhash::HashSet::default();
        notes.retain(|note| said.insert(note.clone()));
        Ok(Probe { request, definitions })
    }
}

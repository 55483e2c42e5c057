//! Names that the kernel accepts and that are not in use.

use rustix::io::Errno;

use crate::syntax::Place;
use crate::words::{LONGEST, unused};
use crate::{Definition, Error, Features, Probe, Result};

/// Returns what the kernel wants the points of one event to have in common.
fn signature(definition: &Definition) -> Vec<(Option<&String>, Option<&String>)> {
    definition.fields.iter().map(|field| (field.name.as_ref(), field.kind.as_ref())).collect()
}

/// Gives the definitions their final names. The points of one function share theirs where the kernel allows.
/// A name that `exists` gets a suffix if that is `forced` or the name came from a glob, and is an error otherwise.
pub fn name_probes(
    probes: &mut [Probe],
    features: Features,
    forced: bool,
    exists: impl Fn(&str, &str) -> bool,
) -> Result<()> {
    let mut given = foldhash::HashSet::<(String, String)>::default();
    for probe in probes {
        let wild = matches!(&probe.request.place, Place::Function { name, .. } if name.is_wild());
        let mut own: Vec<(String, Definition)> = Vec::new();
        for (definition, _) in &mut probe.definitions {
            definition.group.truncate(LONGEST);
            let suffix = if definition.returns { "__return" } else { "" };
            let wanted = format!(
                "{}{suffix}",
                &definition.event[..definition.event.len().min(LONGEST - suffix.len())]
            );
            let mut earlier = own
                .iter()
                .filter(|(name, other)| *name == wanted && other.group == definition.group)
                .peekable();
            let is_first = earlier.peek().is_none();
            let twin = earlier
                .find(|(_, other)| features.several_points && signature(other) == signature(definition));
            let is_taken = |name: &str| {
                given.contains(&(definition.group.clone(), name.to_owned()))
                    || exists(&definition.group, name)
            };
            if is_first && !forced && !wild && is_taken(&wanted) {
                let fix = format!(
                    "remove it with `probe -d {}:{wanted}`, give this one a name with `NAME=`, or add it beside with -f",
                    definition.group
                );
                return Err(Error::new(Errno::EXIST, format!("event \"{wanted}\" already exists"), fix));
            }
            let event =
                twin.map_or_else(|| unused(&wanted, LONGEST, is_taken), |(_, twin)| twin.event.clone());
            definition.event = event;
            given.insert((definition.group.clone(), definition.event.clone()));
            own.push((wanted, definition.clone()));
        }
    }
    Ok(())
}

//! Objects that go by another name in the baseline.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ferf_abi::BuildId;
use ferf_profile::{Code, Profile, WeightedStack};
use ferf_samples::Resolver;
use foldhash::{HashMap, HashSet};

use super::generics::without_arguments;

/// A function or a build that more objects than this have says nothing about which is which.
const MAX_OWNERS: usize = 16;

pub struct Rename {
    pub name: Box<[u8]>,
    pub in_baseline: Box<[u8]>,
}

/// A `Feature` is what an object is known by.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Feature {
    Build(BuildId),
    Function(Vec<u8>),
}

/// This is an object with samples, whose name the other recording does not have.
#[derive(Default)]
struct UnmatchedObject {
    /// Each feature comes with its samples.
    features: HashMap<Feature, u64>,
    functions: u64,
    named_samples: u64,
}

#[derive(Default)]
struct Overlap {
    same_build: bool,
    functions: u64,
    /// It counts those functions' samples in each of the two objects.
    samples: [u64; 2],
}

impl Overlap {
    /// Returns whether the common functions are half of an object's, by their number or by their samples.
    fn covers(&self, side: usize, object: &UnmatchedObject) -> bool {
        2 * self.functions >= object.functions || 2 * self.samples[side] >= object.named_samples
    }
}

fn strangers<'a>(
    resolver: Resolver<'a>,
    profile: &Profile,
    other: Resolver,
) -> Vec<(&'a [u8], UnmatchedObject)> {
    let known: HashSet<&[u8]> = other.objects().map(|object| &*object.name).collect();
    let mut strangers = BTreeMap::<&[u8], UnmatchedObject>::new();
    for WeightedStack { leaf, weight, .. } in profile.stacks() {
        let frame = profile.frame(leaf);
        let Some((id, object)) = frame.object.map(|id| (id, resolver.object(id))) else { continue };
        if known.contains(&*object.name) {
            continue;
        }
        let stranger = strangers.entry(&object.name).or_default();
        stranger.features.extend(object.build_id.map(|id| (Feature::Build(id), 0)));
        if let Code::Symbol(symbol) = frame.code {
            let name = without_arguments(&resolver.symbol_name(id, symbol), &object.name).into_owned();
            let samples = stranger.features.entry(Feature::Function(name)).or_default();
            stranger.functions += u64::from(*samples == 0);
            stranger.named_samples += weight.samples;
            *samples += weight.samples;
        }
    }
    strangers.into_iter().collect()
}

/// Pairs objects that only the baseline has with those that only the other has: the same build first, and then
/// those with the most samples in functions of the same name.
pub fn renames(baseline: (Resolver, &Profile), other: (Resolver, &Profile)) -> Vec<Rename> {
    let (olds, news) = (strangers(baseline.0, baseline.1, other.0), strangers(other.0, other.1, baseline.0));
    let mut owners = HashMap::<&Feature, Vec<(usize, u64)>>::default();
    for (old, (_, object)) in olds.iter().enumerate() {
        object
            .features
            .iter()
            .for_each(|(feature, &samples)| owners.entry(feature).or_default().push((old, samples)));
    }
    owners.retain(|_, owners| owners.len() <= MAX_OWNERS);
    let mut overlaps = HashMap::<(usize, usize), Overlap>::default();
    for (new, (_, object)) in news.iter().enumerate() {
        for (feature, &samples) in &object.features {
            for &(old, old_samples) in owners.get(feature).into_iter().flatten() {
                let overlap = overlaps.entry((old, new)).or_default();
                overlap.same_build |= matches!(feature, Feature::Build(_));
                overlap.functions += u64::from(matches!(feature, Feature::Function(_)));
                overlap.samples = [overlap.samples[0] + old_samples, overlap.samples[1] + samples];
            }
        }
    }
    let mut pairs: Vec<_> = (overlaps.into_iter())
        .filter(|&((old, new), ref overlap)| {
            overlap.same_build || overlap.covers(0, &olds[old].1) || overlap.covers(1, &news[new].1)
        })
        .map(|(pair, Overlap { same_build, samples, .. })| {
            (Reverse((same_build, samples[0].min(samples[1]))), pair)
        })
        .collect();
    pairs.sort_unstable();
    let (mut old_taken, mut new_taken, mut renames) =
        (vec![false; olds.len()], vec![false; news.len()], Vec::new());
    for (_, (old, new)) in pairs {
        if !old_taken[old] && !new_taken[new] {
            (old_taken[old], new_taken[new]) = (true, true);
            renames.push(Rename { name: news[new].0.into(), in_baseline: olds[old].0.into() });
        }
    }
    renames
}

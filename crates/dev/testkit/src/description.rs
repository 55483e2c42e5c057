//! Describing a new recording after one that has been read.

use ferf_recording::feature::EventDescription;
use ferf_recording::{Description, Feature, Metadata};

/// Returns the same events and features, without compression.
pub fn description_of(metadata: &Metadata) -> Description {
    let events = metadata.events.iter().map(|event| EventDescription {
        name: event.name.clone(),
        attr: event.attr.clone(),
        ids: event.ids.clone(),
    });
    let features = metadata.features.values().filter(|feature| !matches!(feature, Feature::Events(_)));
    Description { events: events.collect(), features: features.cloned().collect(), ..Description::default() }
}

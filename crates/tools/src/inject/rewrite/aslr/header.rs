//! Taking the addresses out of what a recording says about itself.

use ferf_abi::attr::{field, pmu};
use ferf_recording::feature::id;
use ferf_recording::{Description, Feature, Metadata};

use super::text::blank_addresses_in;

/// `metadata` has the features of `description` decoded.
pub(super) fn blank(description: &mut Description, metadata: &Metadata) {
    let is_probe =
        |number| metadata.pmus().iter().any(|(pmu, name)| *pmu == number && name.ends_with("probe"));
    for event in &mut description.events {
        let attr = &mut event.attr;
        attr.sample_type &= !(field::REGS_USER | field::REGS_INTR);
        (attr.sample_regs_user, attr.sample_regs_intr, attr.simd, attr.sig_data) = Default::default();
        if attr.pmu == pmu::BREAKPOINT {
            attr.config1 = 0;
        } else if is_probe(attr.pmu) {
            // These are the address that was probed, or that of its name in the recorder's memory.
            (attr.config1, attr.config2) = (0, 0);
        }
        blank_addresses_in(&mut event.name);
    }
    description.features.retain_mut(|feature| match feature.id() {
        id::BPF_PROG_INFO | id::BPF_BTF | id::AUXTRACE => false,
        id @ (id::CMDLINE | id::TRACING_DATA) => {
            metadata.features.get(&id).map(|decoded| *feature = blanked(decoded.clone())).is_some()
        }
        // A feature of a later perf can hold anything.
        id => !id::name(id).is_empty(),
    });
}

fn blanked(mut feature: Feature) -> Feature {
    match &mut feature {
        Feature::CommandLine(words) => words.iter_mut().for_each(blank_addresses_in),
        Feature::Tracing(data) => {
            // These are the kernel's strings, by their addresses.
            data.printk_formats.clear();
            data.formats.iter_mut().for_each(|(_, format)| blank_addresses_in(format));
        }
        _ => {}
    }
    feature
}

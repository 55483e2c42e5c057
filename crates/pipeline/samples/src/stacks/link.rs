//! The frame that arm64's frame pointers skip.
//!
//! A function that calls nothing pushes no frame, so the chain goes from it straight to its caller's caller. The
//! caller is in the link register, which `record -g` puts into each sample.

use ferf_abi::attr::ARM64_LINK_REGISTER;
use ferf_abi::{Attr, CpuMode};
use ferf_recording::feature::id;
use ferf_unwind::Framing;

use super::{Frame, Walker};
use crate::{Resolver, ThreadSample};

/// Returns where the link register is among an event's sampled registers.
pub(super) fn register_index(resolver: &Resolver, attr: &Attr) -> Option<usize> {
    resolver.metadata.text(id::ARCH).filter(|arch| matches!(*arch, "aarch64" | "arm64"))?;
    let registers = attr.sample_regs_user;
    (registers & ARM64_LINK_REGISTER != 0)
        .then(|| (registers & (ARM64_LINK_REGISTER - 1)).count_ones() as usize)
}

impl Walker {
    /// Puts the caller after the innermost frame of user space, which is at `user`, if the chain lacks it.
    pub(super) fn add_caller(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        user: usize,
        index: usize,
    ) {
        // Pointer authentication signs a return address in the bits above these.
        const ADDRESS: u64 = (1 << 48) - 1;
        let registers = resolver.details(sample).user_regs;
        let link = registers.and_then(|registers| registers.values.get(index)).map(|link| link & ADDRESS);
        let (Some(link @ 1..), Some(&innermost)) = (link, self.frames.get(user)) else { return };
        let is_leaf = match self.framing(resolver, sample, innermost) {
            Framing::Frameless => true,
            Framing::Framed | Framing::Outermost => false,
            // In a function with a frame, the register either repeats the next frame, or is left from one of the
            // function's own calls and points back into it.
            Framing::Unknown => {
                let [inner, outer] = [innermost.address, link]
                    .map(|address| resolver.place(sample.thread, CpuMode::User, address))
                    .map(|place| (place.object, resolver.symbol(place).map(|(symbol, _)| symbol)));
                outer.0.is_some()
                    && inner != outer
                    && self.frames.get(user + 1).map(|next| next.address) != Some(link)
            }
        };
        if is_leaf {
            // As in perf, this frame is inside the call instruction, and not after it.
            self.frames.insert(user + 1, Frame { address: link - 1, ..innermost });
        }
    }
}

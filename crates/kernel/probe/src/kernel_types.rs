//! The running kernel's types, for a caller that has their bytes and no probe.

use crate::btf::Btf;
use crate::fetch::Type;

pub struct KernelTypes(Btf);

#[derive(Clone, Debug)]
pub struct KernelMember {
    pub name: &'static str,
    pub type_name: String,
    /// It is in bytes.
    pub offset: u64,
}

impl KernelTypes {
    /// Returns `None` for a kernel without BTF. Its file is read once.
    pub fn running() -> Option<&'static KernelTypes> {
        static TYPES: std::sync::OnceLock<Option<KernelTypes>> = std::sync::OnceLock::new();
        let read = || Btf::default().extended(std::fs::read("/sys/kernel/btf/vmlinux").ok()?.leak());
        TYPES.get_or_init(|| read().map(KernelTypes)).as_ref()
    }

    /// Returns the names of an enum's values. Those of 32 bits are not extended by their sign.
    pub fn enumerators(&self, name: &str) -> Option<Vec<(&'static str, u64)>> {
        self.0.enumerators(name)
    }

    /// Returns the members of a struct or a union.
    pub fn members(&self, name: &str) -> Option<Vec<KernelMember>> {
        let members = self.0.record_named(name)?.members().into_iter();
        Some(
            members
                .map(|(name, member)| KernelMember {
                    name,
                    type_name: member.of.name(),
                    offset: member.bit / 8,
                })
                .collect(),
        )
    }
}

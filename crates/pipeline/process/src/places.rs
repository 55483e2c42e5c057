//! A worker's memory of the addresses that it has resolved.

use ferf_abi::CpuMode;

use crate::Thread;

#[derive(Clone, Copy)]
struct Slot<T> {
    address: u64,
    maps: u64,
    value: T,
}

/// A `PlaceCache` maps an address in an address space to whatever the worker made of it. It has a fixed size and
/// forgets on a collision, so a hit costs one multiplication and one load.
pub struct PlaceCache<T> {
    slots: Box<[Slot<T>]>,
    /// A hash is shifted right by so much to give a slot.
    shift: u32,
}

const VACANT: u64 = u64::MAX;

impl<T: Copy + Default> Default for PlaceCache<T> {
    fn default() -> Self {
        PlaceCache::with_slots(1 << 16)
    }
}

impl<T: Copy + Default> PlaceCache<T> {
    /// `count` is a power of two, and at least 2.
    pub fn with_slots(count: usize) -> Self {
        let slots = vec![Slot { address: 0, maps: VACANT, value: T::default() }; count].into();
        PlaceCache { slots, shift: u64::BITS - count.ilog2() }
    }
}

impl<T: Copy> PlaceCache<T> {
    /// Returns the key of the address space, and the slot's index.
    #[inline(always)]
    fn locate(&self, thread: &Thread, mode: CpuMode, address: u64, role: u8) -> (u64, usize) {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let maps = match mode {
            CpuMode::User => thread.maps.key(),
            CpuMode::Kernel => thread.kernel.key(),
            // Each hypervisor has a guest of its own.
            CpuMode::GuestKernel => thread.process_key() | 1 << 58,
            CpuMode::GuestUser => thread.process_key() | 1 << 59,
            other => (u64::MAX >> 8) - 1 - other as u64,
        } ^ u64::from(role) << 60;
        (maps, ((address ^ maps.wrapping_mul(SPREAD)).wrapping_mul(SPREAD) >> self.shift) as usize)
    }

    /// Starts to bring an address's slot into the CPU's cache.
    #[inline(always)]
    pub fn prefetch(&self, thread: &Thread, (mode, address, role): (CpuMode, u64, u8)) {
        ferf_abi::prefetch(&self.slots[self.locate(thread, mode, address, role).1]);
    }

    #[inline(always)]
    pub fn find(&self, thread: &Thread, (mode, address, role): (CpuMode, u64, u8)) -> Option<T> {
        let (maps, index) = self.locate(thread, mode, address, role);
        Some(&self.slots[index])
            .filter(|slot| (slot.address, slot.maps) == (address, maps))
            .map(|slot| slot.value)
    }

    #[inline(always)]
    pub fn set(&mut self, thread: &Thread, (mode, address, role): (CpuMode, u64, u8), value: T) {
        let (maps, index) = self.locate(thread, mode, address, role);
        self.slots[index] = Slot { address, maps, value };
    }

    /// `role`, which is under 16, tells apart several values for one address.
    #[inline(always)]
    pub fn get(
        &mut self,
        thread: &Thread,
        (mode, address, role): (CpuMode, u64, u8),
        resolve: impl FnOnce() -> T,
    ) -> T {
        let (maps, index) = self.locate(thread, mode, address, role);
        let slot = &mut self.slots[index];
        if (slot.address, slot.maps) != (address, maps) {
            *slot = Slot { address, maps, value: resolve() };
        }
        slot.value
    }
}

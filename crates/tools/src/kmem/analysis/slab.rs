//! Objects from `kmalloc` and from caches.

use ferf_profile::traced::{CallerId, Callers, Traced};
use foldhash::HashMap;

use super::{Key, Listing, Table};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub requested: u64,
    pub allocated: u64,
    pub hits: u64,
    /// It counts objects that were freed on another CPU than they were allocated on.
    pub ping_pongs: u64,
}

impl Usage {
    #[inline]
    fn add(&mut self, requested: u64, allocated: u64) {
        self.requested = self.requested.saturating_add(requested);
        self.allocated = self.allocated.saturating_add(allocated);
        self.hits += 1;
    }

    pub fn wasted(&self) -> u64 {
        self.allocated.saturating_sub(self.requested)
    }

    /// Returns the fragmentation in percent.
    pub fn fragmentation(&self) -> f64 {
        if self.wasted() == 0 { 0.0 } else { 100.0 - 100.0 * self.requested as f64 / self.allocated as f64 }
    }
}

/// A `Row` stands for a call site, or an object's address.
#[derive(Clone, Copy)]
pub struct Row {
    pub address: u64,
    /// For an object's address, it is the call site that last allocated it.
    pub callsite: u64,
    /// It is set only in the rows of call sites, and only if they are named.
    pub caller: Option<CallerId>,
    pub usage: Usage,
}

/// An `Object` is the last allocation at an address. It is small because most of the time goes to waiting for these.
#[derive(Clone, Copy, Default)]
struct Object {
    time: u64,
    size: u32,
    /// These index the rows of call sites and of addresses.
    site: u32,
    row: u32,
    /// It is `None` once the object is freed.
    cpu: Option<u16>,
}

#[derive(Default)]
pub struct Slab {
    pub total: Usage,
    pub freed_bytes: u64,
    /// It counts the frees whose allocation is known.
    pub frees: u64,
    /// It counts allocations that asked for another node than their CPU's.
    pub cross_node: u64,
    /// It holds each CPU's node, and is empty if the recording does not say.
    nodes: Vec<Option<u32>>,
    sites: Vec<Row>,
    site_numbers: HashMap<u64, u32>,
    objects: HashMap<u64, Object>,
    /// If these are not wanted, freed objects are forgotten.
    addresses: Option<Vec<Row>>,
}

/// A failed allocation gives 0, and one of no bytes 16. Neither is an object.
const ZERO_SIZE_PTR: u64 = 16;

impl Slab {
    /// `nodes` has each CPU's NUMA node. `by_address` says whether [`Self::by_address`] will be called.
    pub fn new(nodes: Vec<Option<u32>>, by_address: bool) -> Slab {
        Slab { nodes, addresses: by_address.then(Vec::new), ..Slab::default() }
    }

    #[inline]
    pub(super) fn allocate(&mut self, sample: &Traced, callers: Option<&mut Callers>) {
        let (pointer, address) = (sample.number(0), sample.number(1));
        let (requested, size) = (sample.number(2), sample.number(3));
        if pointer == 0 {
            return;
        }
        let site = *self.site_numbers.entry(address).or_insert_with(|| {
            let caller = callers.and_then(|callers| callers.in_kernel(sample, address));
            self.sites.push(Row { address, callsite: address, caller, usage: Usage::default() });
            self.sites.len() as u32 - 1
        });
        self.sites[site as usize].usage.add(requested, size);
        self.total.add(requested, size);
        let object = self.objects.entry(pointer).or_insert_with(|| {
            let row = self.addresses.as_mut().map_or(0, |rows| {
                rows.push(Row { address: pointer, callsite: address, caller: None, usage: Usage::default() });
                rows.len() as u32 - 1
            });
            Object { row, ..Object::default() }
        });
        // No object is anywhere near 4 GiB.
        (object.time, object.size) = (sample.time, size.try_into().unwrap_or(u32::MAX));
        (object.site, object.cpu) = (site, Some(sample.cpu as u16));
        if let Some(row) = self.addresses.as_mut().map(|rows| &mut rows[object.row as usize]) {
            row.callsite = address;
            row.usage.add(requested, size);
        }
        if let Some(wanted) = sample.optional(4).and_then(|node| u32::try_from(node as i32).ok()) {
            let own = self.nodes.get(sample.cpu).copied().flatten().unwrap_or(0);
            self.cross_node += u64::from(wanted != own);
        }
    }

    #[inline]
    pub(super) fn free(&mut self, sample: &mut Traced) {
        let (pointer, mut removed) = (sample.number(0), None);
        let object = match self.addresses.is_some() {
            _ if pointer <= ZERO_SIZE_PTR => None,
            true => self.objects.get_mut(&pointer),
            false => self.objects.remove(&pointer).map(|object| removed.insert(object)),
        };
        let Some(object) = object else { return };
        // Allocations in bulk have no tracepoint, so an address can be freed twice in a row.
        let Some(cpu) = object.cpu.take().filter(|_| sample.losses.pairs(object.time)) else { return };
        self.frees += 1;
        self.freed_bytes = self.freed_bytes.saturating_add(object.size.into());
        if usize::from(cpu) != sample.cpu {
            self.total.ping_pongs += 1;
            self.sites[object.site as usize].usage.ping_pongs += 1;
            self.addresses.iter_mut().for_each(|rows| rows[object.row as usize].usage.ping_pongs += 1);
        }
    }

    pub fn by_callsite(&self, listing: &Listing) -> Table<Row> {
        listing.table(&self.sites, value, |row| row.address)
    }

    pub fn by_address(&self, listing: &Listing) -> Table<Row> {
        listing.table(self.addresses.as_deref().unwrap_or_default(), value, |row| row.address)
    }
}

fn value(row: &Row, key: Key) -> u64 {
    match key {
        Key::Address => row.address,
        Key::Callsite => row.callsite,
        Key::Bytes => row.usage.allocated,
        Key::Hits => row.usage.hits,
        Key::PingPong => row.usage.ping_pongs,
        // The bits of numbers that are not negative are in the numbers' order.
        Key::Fragmentation => row.usage.fragmentation().to_bits(),
        Key::Order | Key::MigrationType | Key::Flags => 0,
    }
}

//! Instructions up to the next branch, decoded about once.

use ferf_disassembly::{Transfer, transfers};

use crate::{Context, World, is_kernel};

/// Their sizes must fit a word.
const LONGEST: u8 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    /// This means what it does in [`crate::step::Step`].
    pub sizes: u64,
    pub count: u8,
    pub last: u8,
    pub size: u8,
    /// This is the transfer of the last instruction.
    pub transfer: Transfer,
    /// This is the distance from the end to a direct branch's target.
    pub distance: i32,
}

impl Block {
    fn decode(bits: u8, code: &[u8]) -> Option<Block> {
        let mut block = Block::default();
        for (size, transfer, distance) in transfers(bits.into(), code).take(LONGEST.into()) {
            block = Block { transfer, distance, ..block.with(size) };
            if transfer != Transfer::None {
                break;
            }
        }
        (block.count > 0).then_some(block)
    }

    fn with(self, size: u8) -> Block {
        let sizes = self.sizes | u64::from(size) << (4 * self.count);
        Block { sizes, count: self.count + 1, last: self.size, size: self.size + size, ..self }
    }

    /// Returns the instructions before the one that starts `offset` bytes in, if one does.
    pub fn before(&self, offset: u8) -> Option<Block> {
        let mut part = Block::default();
        while part.size < offset && part.count < self.count {
            part = part.with((self.sizes >> (4 * part.count)) as u8 & 15);
        }
        (part.size == offset).then_some(part)
    }

    /// Returns the instruction that it ends with.
    pub fn tail(&self) -> Block {
        Block {
            transfer: self.transfer,
            distance: self.distance,
            ..Block::default().with(self.size - self.last)
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    address: u64,
    /// This includes the processor's mode.
    space: u64,
    block: Block,
}

pub(crate) struct Blocks {
    slots: Box<[Slot; Blocks::SLOTS]>,
}

impl Blocks {
    const SLOTS: usize = 1 << 16;

    pub fn new() -> Blocks {
        let slots = vec![Slot::default(); Self::SLOTS].try_into();
        Blocks { slots: slots.unwrap_or_else(|_| unreachable!("the length is the array's")) }
    }

    /// The error is that of [`World::read`].
    #[inline(always)]
    pub fn get(
        &mut self,
        world: &dyn World,
        context: &Context,
        bits: u8,
        address: u64,
    ) -> Result<Block, Option<u32>> {
        let space = context.spaces[usize::from(is_kernel(address))] ^ u64::from(bits) << 57;
        // Neighbours in the code stay neighbours here, so that a loop takes few cache lines.
        let slot =
            &mut self.slots[((address >> 1) ^ (address >> 17) ^ (space >> 32 << 7)) as usize % Self::SLOTS];
        if (slot.address, slot.space) != (address, space) || slot.block.count == 0 {
            *slot = Slot { address, space, block: load(world, context, bits, address)? };
        }
        Ok(slot.block)
    }
}

#[cold]
fn load(world: &dyn World, context: &Context, bits: u8, address: u64) -> Result<Block, Option<u32>> {
    // A block that is longer ends where this does.
    let mut code = [0; 96];
    let len = world.read(context, address, &mut code)?;
    Block::decode(bits, &code[..len]).ok_or(None)
}

//! One CPU's packets.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(super) const PACKET_HEADER: &str = "x32 magic; u32 stream_id;";
pub(super) const PACKET_CONTEXT: &str = "t64 timestamp_begin; t64 timestamp_end; u64 content_size; u64 packet_size; u64 events_discarded; u32 cpu_id;";
pub(super) const EVENT_HEADER: &str = "u32 id; t64 timestamp;";

const MAGIC: u32 = 0xc1fc_1fc1;
/// This is the size of a packet's header and context.
const HEAD_SIZE: usize = 52;
const PACKET_SIZE: usize = 64 << 10;

pub(super) struct Stream {
    file: File,
    cpu: u32,
    /// It starts with room for its head.
    packet: Vec<u8>,
    begin: Option<u64>,
    now: u64,
    discarded: u64,
}

impl Stream {
    pub fn create(path: &Path, cpu: u32) -> io::Result<Stream> {
        Ok(Stream {
            file: File::create(path)?,
            cpu,
            packet: vec![0; HEAD_SIZE],
            begin: None,
            now: 0,
            discarded: 0,
        })
    }

    /// Readers give up on a stream whose time goes back, so a record without a time has that of the one before.
    fn advance(&mut self, time: u64) {
        self.now = self.now.max(if time == u64::MAX { 0 } else { time });
        self.begin.get_or_insert(self.now);
    }

    /// Starts an event, whose fields the caller appends.
    pub fn event(&mut self, id: usize, time: u64) -> io::Result<&mut Vec<u8>> {
        if self.packet.len() >= PACKET_SIZE {
            self.finish()?;
        }
        self.advance(time);
        self.packet.extend_from_slice(&(id as u32).to_le_bytes());
        self.packet.extend_from_slice(&self.now.to_le_bytes());
        Ok(&mut self.packet)
    }

    /// Readers place a loss between the ends of the two packets whose counts differ.
    pub fn discard(&mut self, count: u64, time: u64) -> io::Result<()> {
        if self.now == 0 {
            self.advance(time);
        }
        self.finish()?;
        self.discarded = self.discarded.saturating_add(count);
        self.advance(time);
        self.finish()
    }

    /// Ends the packet.
    pub fn finish(&mut self) -> io::Result<()> {
        let Some(begin) = self.begin.take() else { return Ok(()) };
        let bits = 8 * self.packet.len() as u64;
        let context = [begin, self.now, bits, bits, self.discarded].into_iter().flat_map(u64::to_le_bytes);
        let head =
            [MAGIC, 0].into_iter().flat_map(u32::to_le_bytes).chain(context).chain(self.cpu.to_le_bytes());
        self.packet.splice(..HEAD_SIZE, head);
        self.file.write_all(&self.packet)?;
        self.packet.truncate(HEAD_SIZE);
        Ok(())
    }
}

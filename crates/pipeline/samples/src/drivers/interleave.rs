//! Printing several recordings in one time order.

use super::consumer::Stopped;
use super::merge::Turns;
use super::print::{Print, Printing};
use super::stream::Stream;
use crate::Session;

/// Gives each session's records to its printer, all in one time order and on this thread. At equal times, the earlier
/// session goes first. The sessions must have been started with [`crate::Options::ordered`].
pub fn interleave<P: Print, E>(
    sessions: &mut [Session],
    printers: &mut [P],
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), Stopped<E>> {
    const BLOCK: usize = 256 << 10;
    let mut consumers: Vec<_> = printers.iter_mut().map(Printing::new).collect();
    let mut streams: Vec<Stream> = consumers.iter().map(Stream::new).collect();
    let (mut turns, mut last, mut text) = (Turns::default(), None, Vec::new());
    for (number, (stream, session)) in streams.iter_mut().zip(&mut *sessions).enumerate() {
        if let Some(time) = stream.peek(session).map_err(Stopped::Input)? {
            turns.wait((time, number));
        }
    }
    while let Some((_, number)) = turns.pass(last) {
        let (stream, session, consumer) =
            (&mut streams[number], &mut sessions[number], &mut consumers[number]);
        // All print into one buffer, which goes round with the turn.
        consumer.text = text;
        let following = stream.give(session, consumer).and_then(|()| stream.peek(session));
        text = std::mem::take(&mut consumer.text);
        if text.len() >= BLOCK || !matches!(following, Ok(Some(_))) {
            write(&text).map_err(Stopped::Output)?;
            text.clear();
        }
        last = following.map_err(Stopped::Input)?.map(|time| (time, number));
    }
    Ok(())
}

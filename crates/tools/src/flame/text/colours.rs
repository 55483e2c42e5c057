//! The colours of frames, as `0xrrggbb`. All are light enough for black text.

use ferf_abi::span::State;

use crate::flame::analysis::{Function, Kind};

fn blend(from: u32, to: u32, part: f64) -> u32 {
    let channel = |shift: u32| {
        let [from, to] = [from, to].map(|colour| f64::from(colour >> shift & 0xff));
        ((from + (to - from) * part + 0.5) as u32) << shift
    };
    channel(16) | channel(8) | channel(0)
}

/// The kind gives the range, and the name a place in it that tells neighbours apart and is the same in every graph.
pub(super) fn of_function(function: &Function) -> u32 {
    let (from, to) = match function.kind {
        Kind::Command => (0xb9dcb4, 0x9fd0a5),
        Kind::User => (0xf5915f, 0xfbd872),
        Kind::Runtime => (0xc7a6ec, 0xe6cff5),
        Kind::Kernel => (0x8fbbe8, 0xb5dff0),
        Kind::Unnamed | Kind::Stripped => (0xc9c4bd, 0xdad6d0),
        Kind::Cut | Kind::NoStack => (0xf29bb2, 0xf29bb2),
        // `page/src/page.css` has the same hues for the lanes.
        Kind::State(State::Runnable) => (0xf0705a, 0xf0705a),
        Kind::State(State::Blocked) => (0xa3b1c6, 0xa3b1c6),
        Kind::State(_) => (0xe6e2a8, 0xe6e2a8),
    };
    let hash =
        function.name.iter().fold(0u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1));
    blend(from, to, f64::from(hash >> 24) / 255.0)
}

/// Returns the colours from what has gone, through what is the same, to what is new.
pub(super) fn changes() -> [u32; 21] {
    std::array::from_fn(|step| {
        let change = step as f64 / 10.0 - 1.0;
        blend(0xe8e6e3, if change < 0.0 { 0x4f97f0 } else { 0xf4604f }, change.abs())
    })
}

/// Picks a colour by the change as a part of the larger share, because a frame's width already says how much it
/// matters.
pub(super) fn of_change(base: f64, now: f64) -> u32 {
    let change = if base == now { 0.0 } else { (now - base) / now.max(base) };
    changes()[(10.0 * change + 10.5) as usize]
}

//! The parts of a syscall's line, for formats that keep them apart.

use ferf_analysis::trace::{Known, Stage, errno};
use ferf_samples::Scene;

use super::{lines, values};
use crate::text::Text;

pub fn name(known: Known) -> Vec<u8> {
    let mut name = Vec::new();
    lines::name(&mut name, known.syscall.map(|syscall| syscall.name), known.call.number);
    name
}

/// Gives `each` the name and the text of every argument that is known, and then of the `result`.
pub fn values(scene: &Scene, time: u64, known: Known, stage: Stage, mut each: impl FnMut(&str, &[u8])) {
    let (mut text, returned) = match stage {
        Stage::Returned { result, .. } | Stage::OnlyExit { result } => (Vec::new(), Some(result)),
        Stage::Unfinished | Stage::Final => (Vec::new(), None),
    };
    for (_, name, value) in known.values(returned).filter(|_| !matches!(stage, Stage::OnlyExit { .. })) {
        values::write(&mut text, &value, scene, time);
        each(name, &text);
        text.clear();
    }
    let Some(returned) = returned else { return };
    match errno(returned) {
        Some(errno) => _ = text.text("-1 ").text(values::errno_name(errno)),
        None => values::write(&mut text, &lines::result(known, returned), scene, time),
    }
    each("result", &text);
}

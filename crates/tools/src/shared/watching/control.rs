//! Descriptors that another program has set up.

use std::fs::File;
use std::os::fd::BorrowedFd;

use ferf_capture::Control;
use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::shared::values;

/// Returns a copy of the descriptor with this number.
pub fn descriptor(number: &str) -> Result<File, Diagnostic> {
    let number: u16 = values::integer(number)?;
    // SAFETY: the number is only borrowed for the copy, which fails cleanly if it is not open.
    let copy = unsafe { BorrowedFd::borrow_raw(number.into()) }.try_clone_to_owned();
    copy.map(File::from).map_err(|cause| diagnostic!("cannot open {number}").because(cause))
}

pub fn control(text: &str) -> Result<Control, Diagnostic> {
    const FORMS: &str = "expected fd:CONTROL[,ACK] or fifo:CONTROL[,ACK]";
    let (kind, list) = text.split_once(':').ok_or(FORMS)?;
    let open = |name: &str| match kind.trim() {
        // Open for writing too, a FIFO neither blocks here nor ends when its writer closes it.
        "fifo" => File::options()
            .read(true)
            .write(true)
            .open(name)
            .map_err(|cause| diagnostic!("cannot open {name}").because(cause)),
        "fd" => descriptor(name),
        _ => Err(FORMS.into()),
    };
    match values::items(list).collect::<Vec<_>>()[..] {
        [commands] => Ok(Control::new(open(commands)?, None)),
        [commands, acknowledgements] => Ok(Control::new(open(commands)?, Some(open(acknowledgements)?))),
        _ => Err(FORMS.into()),
    }
}

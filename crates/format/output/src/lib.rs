//! Opening the files that ferf writes.
//!
//! The caller says what it reads ([`Inputs`]) and who may see the result ([`Access`]). It then writes a recording
//! through a [`Destination`], and anything else through an [`Output`]. Either way:
//!
//! - No input, program or file that a recorder is writing is ever written over, under any of its names.
//! - A finished recording gives way only to a new recording, and is then kept as `.old`.
//! - A file that takes the place of another is open to nobody who could not read that one.
//!
//! Every failure is an [`std::io::Error`], and [`Refusal::of`] tells these rules from a failure of the system.

mod access;
mod claim;
mod dated;
mod destination;
mod guard;
mod names;
mod output;

pub use access::Access;
pub use dated::{Finished, Retention, is_dated_from};
pub use destination::{Destination, Naming, OpenFile, Placed, Unplaced, check_backup};
pub use guard::{Inputs, Refusal};
pub use names::{resolved, with_suffix};
pub use output::{Earlier, Output, Staged};

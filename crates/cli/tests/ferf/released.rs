//! What released versions stored opens whole.

//! Counts and samples that a lack of privileges keeps from ferf are explained, and never shown as zero.

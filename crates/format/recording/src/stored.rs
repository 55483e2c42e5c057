//! Features as they are stored, for copying those that decoding would lose parts of.

use ferf_abi::{Cursor, Endian};

use crate::Feature;
use crate::header::{FileHeader, Section};

/// Returns the features of a whole recording in the file form, up to the first that is cut off.
pub fn stored_features(file: &[u8], endian: Endian) -> Vec<Feature> {
    let header = FileHeader::parse(&mut Cursor::new(file, endian)).ok().filter(|header| header.data.size > 0);
    let Some(FileHeader { data, features, .. }) = header else { return Vec::new() };
    let mut table = Cursor::new(file.get(data.end() as usize..).unwrap_or_default(), endian);
    let next = |id| Some(Feature::Opaque(id, Section::parse(&mut table).ok()?.of(file)?.to_vec()));
    features.into_iter().map_while(next).collect()
}

//! Without stored names, a file gives names only if it is the one that was mapped.

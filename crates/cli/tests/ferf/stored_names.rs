//! A finished recording has its own names, whatever becomes of the files.

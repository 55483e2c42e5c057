//! No output destroys a recording, widens a mode or gives away what was private.

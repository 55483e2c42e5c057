//! A stack is called cut only if it is, and has no caller that was not there.

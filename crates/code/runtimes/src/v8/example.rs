pub fn read_damaged_v8(_input: &[u8]) {}

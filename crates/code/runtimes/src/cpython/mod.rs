pub(crate) fn recognize(_elf: &ferf_elf::Elf) -> Option<crate::Recognized> {
    None
}

//! Numbers as a locale writes them.

#[derive(Clone, Debug)]
pub struct Numbers {
    pub point: String,
    pub separator: String,
    /// It holds the sizes of the groups of digits, from the right. The last repeats, unless it is 127 or more.
    pub grouping: Vec<u8>,
}

impl Numbers {
    /// Returns the rules of the user's locale.
    pub fn of_locale(grouped: bool) -> Numbers {
        const GROUPING: libc::nl_item = libc::THOUSEP + 1;
        // SAFETY: the name is a C string, and there is no earlier locale to change.
        let locale = unsafe { libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), std::ptr::null_mut()) };
        if locale.is_null() {
            return Numbers { point: ".".to_owned(), separator: String::new(), grouping: Vec::new() };
        }
        // SAFETY: the locale is this function's own, and each item is a C string until it is freed.
        let item = |item| unsafe { std::ffi::CStr::from_ptr(libc::nl_langinfo_l(item, locale)) }.to_owned();
        let [point, separator] =
            [libc::RADIXCHAR, libc::THOUSEP].map(|key| item(key).to_string_lossy().into_owned());
        let grouping = if grouped { item(GROUPING).into_bytes() } else { Vec::new() };
        // SAFETY: nothing refers to it any more.
        unsafe { libc::freelocale(locale) };
        Numbers { point, separator, grouping }
    }

    /// Takes a number as Rust writes it.
    pub fn plain(&self, number: impl AsRef<str>) -> String {
        number.as_ref().replace('.', &self.point)
    }

    /// Returns the number with its digits in groups. Anything but a number stays as it is.
    pub(crate) fn grouped(&self, number: &str) -> String {
        let (mut whole, fraction) =
            number.split_at(number.find(|sign: char| !sign.is_ascii_digit()).unwrap_or(number.len()));
        let mut sizes = self
            .grouping
            .iter()
            .chain(self.grouping.last().into_iter().cycle())
            .map(|&size| usize::from(size));
        let mut groups = Vec::new();
        while let Some(size) = sizes.next().filter(|size| (1..whole.len().min(127)).contains(size)) {
            let group;
            (whole, group) = whole.split_at(whole.len() - size);
            groups.push(group);
        }
        groups.push(whole);
        groups.reverse();
        groups.join(&self.separator) + &self.plain(fraction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_as_the_locale_says() {
        let numbers = |point: &str, separator: &str, grouping: &[u8]| Numbers {
            point: point.into(),
            separator: separator.into(),
            grouping: grouping.into(),
        };
        assert_eq!(numbers(".", ",", &[3, 2]).grouped("12154875"), "1,21,54,875");
        assert_eq!(numbers(",", ".", &[3]).grouped("154875.25"), "154.875,25");
        assert_eq!(numbers(".", ",", &[3, 127]).grouped("1234567"), "1234,567");
        assert_eq!(numbers(".", "", &[]).grouped("1234567"), "1234567");
    }
}

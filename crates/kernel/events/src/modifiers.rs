//! The letters after an event's colon.

use ferf_abi::attr::flag;

use crate::Event;
use crate::error::{Mistake, mistake};

/// `b` has perf count through BPF, which gives the same counts, so it changes nothing here.
const LETTERS: &str = "ukhIGHpPSDWebX";

pub(crate) fn check(letters: &str) -> Result<&str, Mistake<'_>> {
    for (index, letter) in letters.char_indices() {
        let (uses, at) = (letters[..index].matches(letter).count() + 1, &letters[index..]);
        return match letter {
            'R' => mistake(at, "`R` is a modifier of perf's that ferf does not have yet"),
            _ if !LETTERS.contains(letter) => mistake(at, format!("not a modifier: use one of {LETTERS}")),
            'p' if uses > 3 => mistake(at, "`ppp` is the most precise"),
            _ if letter != 'p' && uses > 1 => mistake(at, "given twice"),
            _ => continue,
        };
    }
    Ok(letters)
}

/// Applies an event's own letters and then its group's, which widen what its own allow.
pub(crate) fn apply(event: &mut Event, own: &str, group: &str, leads: bool) {
    let all = [own, group].concat();
    let (attr, has) = (&mut event.attr, |letter| all.contains(letter));
    if all.contains(['u', 'k', 'h']) {
        attr.set(flag::EXCLUDE_USER, !has('u'));
        attr.set(flag::EXCLUDE_KERNEL, !has('k'));
        attr.set(flag::EXCLUDE_HV, !has('h'));
    }
    if all.contains(['G', 'H']) {
        attr.set(flag::EXCLUDE_GUEST, !has('G'));
        attr.set(flag::EXCLUDE_HOST, !has('H'));
    }
    attr.set(flag::EXCLUDE_IDLE, has('I'));
    attr.set_precise_ip(all.matches('p').count().min(3) as u8);
    // The kernel allows these on a leader only.
    attr.set(flag::PINNED, leads && has('D'));
    attr.set(flag::EXCLUSIVE, leads && has('e'));
    (event.max_precise, event.sample_read, event.weak) = (has('P'), has('S'), has('W'));
    event.stays = has('X');
}

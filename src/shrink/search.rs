//! The two searches that every pass is made of: for a smaller number, and for a shorter list.

use std::ops::Range;

/// Halvings between two landmarks. A threshold that is no round number ends within 0.1% of the truth.
const MAX_HALVINGS: usize = 10;

/// Calls `accepts` with numbers below `start`, closing in on the least that it accepts.
///
/// Limits in code are round numbers, so those are searched first: 2^63 takes 10 tries, not 63.
pub fn least(start: u128, mut accepts: impl FnMut(u128) -> bool) {
    if (0..start.min(2)).any(&mut accepts) {
        return;
    }
    let powers =
        |base: u128| std::iter::successors(Some(base), move |power| power.checked_mul(base));
    let mut landmarks: Vec<_> = powers(2)
        .chain(powers(10))
        .filter(|landmark| *landmark < start)
        .collect();
    landmarks.sort_unstable();
    let (mut refused, mut accepted) = (1, start);
    let mut try_number = |number: u128, refused: &mut u128, accepted: &mut u128| {
        if *refused < number && number < *accepted {
            *(if accepts(number) { accepted } else { refused }) = number;
        }
    };
    let mut rest = &landmarks[..];
    while !rest.is_empty() {
        let middle = rest.len() / 2;
        try_number(rest[middle], &mut refused, &mut accepted);
        rest = if accepted == rest[middle] {
            &rest[..middle]
        } else {
            &rest[middle + 1..]
        };
    }
    try_number(refused + 1, &mut refused, &mut accepted);
    try_number(accepted.saturating_sub(1), &mut refused, &mut accepted);
    for _ in 0..MAX_HALVINGS {
        // The number between the two with the most trailing zero bits.
        let shift = (refused ^ accepted.saturating_sub(1)).max(1).ilog2();
        let middle = accepted.saturating_sub(1) >> shift << shift;
        try_number(middle, &mut refused, &mut accepted);
    }
    try_number(refused + 1, &mut refused, &mut accepted);
}

/// Offers `removes` ever shorter stretches of a list of `length`; it says whether it took one out.
pub fn thin_out(mut length: usize, mut removes: impl FnMut(Range<usize>) -> bool) {
    /// Stretches get no shorter than this part of the list: when all of it is needed, that shows early.
    const FINEST: usize = 32;
    let mut stretch = length;
    while stretch > 0 && stretch >= length / FINEST {
        let mut start = 0;
        while start < length {
            let end = length.min(start + stretch);
            if removes(start..end) {
                length -= end - start;
            } else {
                start = end;
            }
        }
        stretch = if stretch == 1 {
            0
        } else {
            stretch.min(length.max(2)).div_ceil(2)
        };
    }
}

//! Whether a release that breaks callers says so with its version.

use crate::campaign::Outcome;
use crate::finding::{Evidence, Gap};
use crate::protocol::rules::{self, Kind, Severity};
use crate::report::checks::{Checks, Mismatch};
use crate::text::counted;

/// `versions` are those of the base and of the release, if both are known.
pub fn check(versions: Option<[String; 2]>, outcome: &Outcome, checks: &mut Checks) {
    let all = outcome
        .findings
        .iter()
        .filter(|it| !it.is_in_base && it.severity() > Severity::Low);
    let breaks = Vec::from_iter(all.filter(|it| it.violation.kind == Kind::Breaking));
    let Some([old, new]) = versions.filter(|_| !breaks.is_empty()) else {
        checks
            .gaps
            .extend((!breaks.is_empty()).then_some(Gap::VersionsUnknown));
        return;
    };
    if series_of(&new) <= series_of(&old) {
        let count = counted(breaks.len(), "break");
        let title = format!("Version {new} follows {old} as a compatible release, and has {count}");
        let mut evidence = Evidence::default();
        (breaks.iter()).for_each(|it| evidence.push("break", &it.violation.title));
        let mismatch = Mismatch::new(&rules::VERSION_FITS_BREAK, new, title);
        checks.mismatches.push(mismatch.shown_by(evidence, None));
    }
}

/// Its numbers up to the first that is not zero. npm and Cargo take releases that share them as compatible.
fn series_of(version: &str) -> Vec<u64> {
    let parts = version.trim_start_matches('v').split(['.', '-', '+']);
    let mut numbers = Vec::from_iter(parts.map_while(|part| part.parse().ok()));
    let first = numbers.iter().position(|number| *number > 0);
    numbers.truncate(first.map_or(usize::MAX, |index| index + 1));
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_number_that_is_not_zero_announces_a_break() {
        for (old, new, fits) in [
            ("1.4.2", "2.0.0-rc.1", true),
            ("1.4.2", "1.5.0", false),
            ("0.4.2", "0.5.0", true),
            ("0.4.2", "0.4.3", false),
            ("0.9.0", "v1.0", true),
            ("0.0.1", "0.0.2", true),
            ("2.0.0", "2.0.0", false),
        ] {
            assert_eq!(series_of(new) > series_of(old), fits, "{old} to {new}");
        }
    }
}

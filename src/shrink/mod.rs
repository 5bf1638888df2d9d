//! Makes a failing case as small and plain as it can be while it fails in the same way.
//!
//! It works on the case, not on the random bytes behind it, so a hand-written case shrinks too. Each
//! try may cost a restart of the server, so the big cuts come first and no case is tried twice.

mod answers;
mod delivery;
mod search;
mod sequences;
mod shrinker;
mod steps;
mod values;

use crate::case::Case;

pub use answers::shrink_answers;
pub use shrinker::{GeneratorLookup, Test};

use shrinker::Shrinker;

const MAX_ROUNDS: usize = 6;

/// The smallest case found that passes `test`. It is never larger than `case`, valid arguments stay
/// valid, and a near miss breaks no other constraint than before.
pub fn shrink<'a>(case: Case, generators: GeneratorLookup<'a>, test: Test<'a>) -> Case {
    let mut shrinker = Shrinker::new(case, generators, test);
    for _ in 0..MAX_ROUNDS {
        let gains = shrinker.gains;
        sequences::unwrap_groups(&mut shrinker);
        sequences::drop_topics(&mut shrinker);
        steps::drop_steps(&mut shrinker);
        sequences::shorten_shared_texts(&mut shrinker);
        delivery::simplify_deliveries(&mut shrinker);
        steps::simplify_steps(&mut shrinker);
        values::simplify_payloads(&mut shrinker);
        if shrinker.gains == gains {
            break;
        }
    }
    values::fold_runs(&mut shrinker.best);
    sequences::drop_unused_names(&mut shrinker.best);
    shrinker.best
}

#[cfg(test)]
mod tests;

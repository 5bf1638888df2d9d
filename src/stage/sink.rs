//! What a search tells the rest of the run, and asks of it.

use crate::case::Case;
use crate::check::{Era, Trial};
use crate::finding::Finding;
use crate::generate::guided::unlock::ClosestCall;

/// What a trial was played for.
#[derive(Clone, Copy)]
pub enum Provenance<'a> {
    /// It counts towards a budget in cases.
    Case,
    /// It was needed for something else: the survey, a replay, or a part of an experiment.
    Incidental,
    /// It holds the verdict of an experiment on this case. Its play has been recorded already.
    Verdict(&'a Case),
}

pub trait Sink {
    /// How many more cases may be played.
    fn room(&self) -> u64;

    fn record(&self, trial: &Trial, provenance: Provenance);

    /// Whether `case` calls what must not be called again: it runs its arguments, and there is no sandbox.
    fn is_barred(&self, case: &Case) -> bool;

    /// Whether `case` looks as if it would set off a known crash or hang.
    fn looks_doomed(&self, case: &Case) -> bool;

    /// Whether to leave out a case that looks doomed. Now and then it is no, in case the look deceives.
    fn advises_skipping(&self, case: &Case) -> bool;

    fn count_findings(&self, _is_counted: &dyn Fn(&Finding) -> bool) -> usize {
        0
    }

    /// Tells the user why no case is played for now, or that they go on.
    fn note_activity(&self, _activity: Option<&'static str>) {}

    /// An input that another job, shard or run has kept.
    fn take_shared_input(&self) -> Option<Case>;

    /// The recipe that an earlier run, or another job, has found for `tool`.
    fn stored_recipe(&self, tool: &str) -> Option<Case>;

    /// That recipe, if it may be played in `era`.
    fn recipe_in(&self, era: &Era, tool: &str) -> Option<Case> {
        let recipe = self.stored_recipe(tool)?;
        era.objection(&recipe).is_none().then_some(recipe)
    }

    /// One that is not final has worked, but is yet to be proved and shortened.
    fn offer_recipe(&self, _tool: &str, _recipe: Case, _is_final: bool) {}

    /// `trial` has played the recipe of `tool`, which needs nothing that earlier cases left behind.
    fn note_recipe_play(&self, _tool: &str, _trial: &Trial) {}

    fn note_closest_call(&self, _tool: &str, _call: ClosestCall) {}
}

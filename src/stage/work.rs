//! What a stage is.

use super::search::Search;
use crate::exec::Halt;
use crate::generate::Topic;

/// One way of making cases. The scheduler charges it with all that its turns cost.
pub trait Stage {
    /// What its next turn would be, which decides its share.
    fn work(&self) -> Work;

    /// Set if all its cases are for one tool.
    fn tool(&self) -> Option<&str> {
        None
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt>;

    /// Follows up what it still suspects when a budget in cases is spent.
    fn finish(&mut self, _search: &mut Search) -> Result<(), Halt> {
        Ok(())
    }
}

/// How a turn went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Worked,
    /// It has nothing to do for now.
    Idle,
    Done,
}

/// The kinds of work that time is shared among.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// The release check's cases, or a benchmark's.
    FixedList,
    WorkingCalls,
    ForeignTools,
    ChangeReach,
    /// The steps of learning an API: by evidence, by trial, and what comes once a tool works.
    AwaitingEndpoints,
    LearningAnswers,
    GuessingAnswers,
    VaryingAnswers,
    FirstUnlocking,
    /// Before it has begun, nothing says that the server calls an API.
    FirstUpstream {
        has_begun: bool,
    },
    FirstBoundaries,
    FirstCanaries,
    Boundaries(Topic),
    Random(Topic),
    Canaries {
        is_early: bool,
    },
    RandomCanaries,
    /// The answers and probes that each endpoint gets once.
    Upstream,
    RandomUpstream,
    UpstreamWaits {
        is_long_run: bool,
    },
    RepetitiveTexts {
        is_early: bool,
    },
    Sequences {
        is_early: bool,
    },
    Unlocking {
        is_early: bool,
    },
    Disturbances {
        is_early: bool,
    },
    Overlaps {
        is_early: bool,
    },
    FirstRaces,
    Races {
        is_early: bool,
    },
    FollowUps {
        is_early: bool,
    },
    Sweeps {
        sees_code: bool,
    },
    Mutations {
        sees_code: bool,
    },
    SharedInputs,
    OwnProperties {
        is_early: bool,
    },
    InferredProperties,
    /// A look at the process from outside, or at the clock.
    Watching,
    WriteAudits {
        is_early: bool,
    },
    GrowthSuspects {
        is_early: bool,
    },
}

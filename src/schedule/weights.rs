//! What each kind of work gets, and why.

use crate::finding::Gap;
use crate::generate::Topic;
use crate::stage::Work;

/// The place of what goes before other work, but is no part of the first pass.
pub const SECOND_PASS: u8 = 3;

/// The tools that reach a change get, together, so many times the share that all tools have in a kind of work.
pub const FOCUS: f64 = 40.0;

pub struct Weight {
    /// Against 100 for random tool calls.
    pub share: f64,
    /// Whether all stages that do this work divide the share, as the tools do.
    pub is_divided: bool,
    /// Its place in the first pass, which comes before all other work.
    pub pass: Option<u8>,
    /// How many starts a turn takes. It waits until its share has earned them.
    pub starts: u32,
    /// What is missing from the evidence if a run ends before this work does.
    pub gap: Option<Gap>,
    /// It works for every tool, and later work builds on it, so the first pass waits longer for it.
    pub is_for_all_tools: bool,
    /// What other stages do can give it something that is due, such as a new endpoint.
    pub follows_other_work: bool,
}

pub fn of(work: Work) -> Weight {
    let each = |share| Weight {
        share,
        is_divided: false,
        pass: None,
        starts: 0,
        gap: None,
        is_for_all_tools: false,
        follows_other_work: false,
    };
    let divided = |share| Weight {
        is_divided: true,
        ..each(share)
    };
    let due = |gap, weight| Weight {
        gap: Some(gap),
        ..weight
    };
    let first = |pass, weight| Weight {
        pass: Some(pass),
        ..weight
    };
    let for_all = |weight| Weight {
        is_for_all_tools: true,
        ..first(1, weight)
    };
    let following = |weight| Weight {
        follows_other_work: true,
        ..weight
    };
    let restarting = |starts, weight| Weight { starts, ..weight };
    let (boundaries, canaries) = (Gap::BoundariesLeft, Gap::CanariesLeft);
    match work {
        Work::FixedList => each(100.0),

        // The first pass. A working call comes first, since the rest builds on it.
        Work::WorkingCalls => first(0, due(boundaries, divided(200.0))),
        Work::AwaitingEndpoints => following(Weight {
            pass: Some(0),
            ..for_all(each(200.0))
        }),
        Work::LearningAnswers => Weight {
            pass: Some(0),
            ..for_all(due(Gap::AnswersLeft, each(200.0)))
        },
        Work::ForeignTools => Weight {
            pass: Some(0),
            ..for_all(each(1.0))
        },
        Work::ChangeReach => following(first(1, each(100.0))),
        Work::GuessingAnswers => for_all(due(Gap::AnswersLeft, each(400.0))),
        Work::FirstUnlocking => for_all(each(200.0)),
        Work::FirstUpstream { has_begun: false } => first(2, for_all(each(150.0))),
        Work::FirstUpstream { .. } => first(2, for_all(due(Gap::AnswersLeft, each(150.0)))),
        Work::FirstBoundaries => first(2, due(boundaries, divided(150.0))),
        Work::OwnProperties { is_early: true } => first(2, divided(150.0)),
        Work::FirstCanaries => first(2, due(canaries, divided(100.0))),

        // No other stage can come upon a wrong answer by chance, so these follow the first pass at once.
        Work::InferredProperties => first(SECOND_PASS, due(Gap::PropertiesLeft, each(200.0))),

        // What is tried once finds the most for its cost, and its share ends with it.
        Work::Boundaries(Topic::Tool) => due(boundaries, divided(120.0)),
        Work::Boundaries(Topic::Lifecycle) => restarting(1, due(boundaries, each(40.0))),
        Work::Boundaries(Topic::Features | Topic::Http | Topic::Messages) => {
            due(boundaries, each(30.0))
        }
        Work::Upstream => due(Gap::AnswersLeft, each(200.0)),
        Work::VaryingAnswers => due(Gap::AnswersLeft, each(200.0)),
        Work::Canaries { is_early: true } => due(canaries, divided(150.0)),
        Work::Canaries { .. } => due(canaries, divided(50.0)),
        Work::FollowUps { is_early: true } => each(60.0),
        Work::SharedInputs => each(50.0),
        Work::RepetitiveTexts { is_early: true } => each(10.0),
        Work::Races { is_early: true } => each(60.0),
        Work::FirstRaces => restarting(3, each(20.0)),

        // The bugs that a maintainer can fix are in the tools, so most of a long run goes to them.
        Work::Random(Topic::Tool) => divided(100.0),
        Work::OwnProperties { .. } => divided(100.0),
        Work::RandomUpstream => following(each(30.0)),
        Work::Sweeps { sees_code: true } => each(45.0),
        Work::Mutations { sees_code: true } => each(10.0),
        Work::Sweeps { .. } | Work::Mutations { .. } => each(3.0),

        // These go one call at a time, and find most of what they ever will early.
        Work::Sequences { is_early: true } | Work::Unlocking { is_early: true } => each(20.0),
        Work::Sequences { .. } => each(6.0),
        Work::Disturbances { is_early: true } | Work::Overlaps { is_early: true } => each(8.0),
        Work::Random(Topic::Features) | Work::FollowUps { .. } => each(3.0),
        Work::Unlocking { .. } | Work::Disturbances { .. } | Work::Races { .. } => each(2.0),

        // Each is seconds or minutes of waiting, a few for an endpoint. A long run has to get through them.
        Work::UpstreamWaits { is_long_run: true } => each(200.0),
        Work::UpstreamWaits { .. } => restarting(2, each(12.0)),

        // The SDK takes these, and it has had its boundaries.
        Work::Random(Topic::Http) => each(6.0),
        Work::Random(Topic::Messages) => each(1.5),
        Work::Random(Topic::Lifecycle) => restarting(1, each(1.5)),
        Work::RandomCanaries => divided(0.5),
        Work::RepetitiveTexts { .. } | Work::Overlaps { .. } => each(0.5),

        // Watching costs next to nothing. A suspicion is mostly a cache or a warm-up, so it gets little.
        Work::Watching => following(each(40.0)),
        // The first files that change have few calls behind them, so those are worth going through.
        Work::WriteAudits { is_early: true } => restarting(1, each(80.0)),
        Work::WriteAudits { .. } => restarting(1, each(8.0)),
        Work::GrowthSuspects { is_early: true } => each(20.0),
        Work::GrowthSuspects { .. } => each(8.0),
    }
}

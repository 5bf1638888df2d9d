//! The stages of a search of one server.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::boundaries::{Boundaries, SharedFamily};
use super::canaries::CanaryProbes;
use super::change_reach::ChangeReach;
use super::costly_programs::CostlyPrograms;
use super::eras::EraSwitch;
use super::follow_ups::{RandomAnswers, ScriptedFollowUps};
use super::foreign_tools::ForeignTools;
use super::growth::GrowthWatch;
use super::learning::ApiLearning;
use super::mutation::{Mutations, SharedInputs, Sweeps};
use super::properties::{InferredProperties, OwnProperties, ToolKind};
use super::races::{FirstRaces, Overlaps, ScreenedRaces};
use super::random::RandomCases;
use super::repetition::RepetitiveTexts;
use super::sequences::{Disturbances, Sequences};
use super::share::Share;
use super::unlocking::Unlocking;
use super::upstream::UpstreamAnswers;
use super::upstream_waits::UpstreamWaits;
use super::work::Stage;
use super::writes::WriteAudits;
use crate::check::Era;
use crate::generate::guided::probes::Payloads;
use crate::generate::{self, Family};
use crate::settings::{Isolation, Part, Settings};

const MOST_PROBED_TOOLS: usize = 500;
/// For all families together, and for each.
const BOUNDARY_MEMORY: usize = 16 << 20;
const KEPT_SUCCESSES: (usize, usize) = (4096, 32);

pub fn all_stages(settings: &Settings, eras: &[Era], share: &Share) -> Vec<Box<dyn Stage>> {
    let (families, part) = (families_of(settings, eras), share.of_tool);
    let (room, successes) = (
        BOUNDARY_MEMORY / families.len(),
        KEPT_SUCCESSES.0 / families.len(),
    );
    let mut stages: Vec<Box<dyn Stage>> = Vec::new();
    let (families, foreign): (Vec<_>, _) = (families.into_iter())
        .partition(|one| one.family.tool().is_none_or(|tool| share.owns(tool)));
    stages.extend((!foreign.is_empty()).then(|| Box::new(ForeignTools::new(foreign)) as _));
    for shared in families {
        stages.push(Box::new(Boundaries::new(shared.clone(), share, room)));
        stages.push(Box::new(RandomCases::new(
            shared,
            successes.clamp(1, KEPT_SUCCESSES.1),
        )));
    }

    let listed = eras[0].oracle.catalog.tools.iter().take(MOST_PROBED_TOOLS);
    let own = Vec::from_iter(listed.filter(|tool| share.owns(&tool.name)).cloned());
    let owners: Vec<_> = own.iter().cloned().map(Some).chain([None]).collect();
    if let Some(folders) = settings.target.folders() {
        let is_sandboxed = settings.target.is_sandboxed();
        let payloads = Rc::new(
            Payloads::new(&folders.roots, &folders.work, &folders.served, is_sandboxed)
                .with_writes(settings.isolation() == Isolation::Full)
                .admitted_by(settings.shell_guard()),
        );
        for owner in &owners {
            stages.push(Box::new(CanaryProbes::new(
                owner.clone(),
                payloads.clone(),
                share,
            )));
        }
        if is_sandboxed {
            stages.push(Box::new(CostlyPrograms::new(&own, part)));
        }
        stages.push(Box::new(WriteAudits::new(folders.tops())));
        stages.push(Box::new(GrowthWatch::new(settings.has_modelled_clock())));
    }
    if settings.target.has_stand_in() {
        stages.push(Box::new(ApiLearning::new(share.clone())));
        stages.push(Box::new(UpstreamAnswers::new(share.clone())));
        stages.push(Box::new(UpstreamWaits::new(share.of_server)));
        stages.push(Box::new(InferredProperties::new(
            ToolKind::Wrapper,
            share.clone(),
            Vec::new(),
        )));
    }
    let is_confined = settings.isolation() == Isolation::Full;
    let sql_tools = own
        .iter()
        .filter(|tool| is_confined && tool.runs_read_only_sql());
    let sql_tools = sql_tools.map(|tool| tool.name.clone()).collect();
    stages.push(Box::new(InferredProperties::new(
        ToolKind::Local,
        share.clone(),
        sql_tools,
    )));
    stages.extend((0..settings.properties.len()).map(|it| Box::new(OwnProperties::new(it)) as _));
    stages.extend((0..eras.len()).map(|era| Box::new(ScriptedFollowUps { era }) as _));
    stages.extend((eras.len() > 1).then(|| Box::new(EraSwitch::default()) as _));
    let has_change = !settings.change.hunks.is_empty() && settings.follows_coverage;
    stages.extend(has_change.then(|| Box::new(ChangeReach::default()) as _));
    let tools = eras[0].callable.len();
    stages.extend::<[Box<dyn Stage>; 11]>([
        Box::new(Unlocking::new(settings, tools, share.foreign_tools())),
        Box::new(Sequences { tools, played: 0 }),
        Box::new(RepetitiveTexts::new(owners, part)),
        Box::new(Disturbances::default()),
        Box::new(Overlaps::default()),
        Box::new(FirstRaces {
            part: share.of_server,
            raced: HashSet::new(),
        }),
        Box::new(ScreenedRaces::default()),
        Box::new(RandomAnswers),
        Box::new(Sweeps::default()),
        Box::new(Mutations::default()),
        Box::new(SharedInputs),
    ]);
    stages
}

/// For the search of a base version, which is only after calls that it serves.
pub fn stages_of_base(settings: &Settings, eras: &[Era]) -> Vec<Box<dyn Stage>> {
    let tools = &eras[0].callable;
    let share = Share::new(
        settings.shard,
        Part::default(),
        tools.iter().map(|it| &it.name),
    );
    let mut families = families_of(settings, eras);
    families.retain(|it| {
        matches!(
            *it.family,
            Family::Tool(_) | Family::Resources(_) | Family::Prompts(_)
        )
    });
    let room = BOUNDARY_MEMORY / families.len().max(1);
    let mut stages: Vec<Box<dyn Stage>> = vec![
        Box::new(Unlocking::new(settings, tools.len(), share.foreign_tools())),
        Box::new(Sequences {
            tools: tools.len(),
            played: 0,
        }),
        Box::new(SharedInputs),
    ];
    for shared in families {
        stages.push(Box::new(Boundaries::new(shared.clone(), &share, room)));
        stages.push(Box::new(RandomCases::new(shared, KEPT_SUCCESSES.1)));
    }
    stages.extend((settings.target.has_stand_in()).then(|| Box::new(ApiLearning::new(share)) as _));
    stages
}

/// A tool that is called alike in both eras is one family, so they share its work.
fn families_of(settings: &Settings, eras: &[Era]) -> Vec<SharedFamily> {
    let (mut all, mut by_tool) = (Vec::<SharedFamily>::new(), HashMap::new());
    for (index, era) in eras.iter().enumerate() {
        for family in generate::families(&era.oracle.catalog, &era.callable, settings.frame_sizes) {
            if let Family::Tool(calls) = &family {
                let tool = calls.tool();
                let key = (
                    tool.name.clone(),
                    tool.needs_task,
                    tool.arguments.schema().document().to_string(),
                );
                let first = *by_tool.entry(key).or_insert(all.len());
                if let Some(shared) = all.get_mut(first) {
                    shared.eras.push(index);
                    continue;
                }
            }
            all.push(SharedFamily {
                family: family.into(),
                eras: vec![index],
            });
        }
    }
    all
}

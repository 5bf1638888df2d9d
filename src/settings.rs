//! What a run is told to do, once flags, files and defaults are resolved.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use globset::{Glob, GlobSet};
use serde_json::Value;

use crate::case::property::PropertyDefinition;
use crate::case::shell_guard::ShellGuard;
use crate::case::transcript::Transcript;
use crate::finding::{Finding, Gap};
use crate::generate::FrameSizes;
use crate::generate::guided::unlock::Documented;
use crate::generate::upstream::Description;
use crate::generate::upstream::learned::LearnedApi;
use crate::generate::value::Hints;
use crate::oracle::properties::SkippedProperties;
use crate::oracle::{Judgement, Oracle};
use crate::protocol::catalog::Tool;
use crate::protocol::clients::Client;
use crate::protocol::revision::Revision;
use crate::secrets::{LearnedSecrets, Redactor, credentials_in_command};
use crate::server::Target;
use crate::server::shell::ShellCommand;
use crate::session::{SlowCalls, Timing};
use crate::source::{CodeChange, Sources};

const DEFAULT_SHRINK_TIME: Duration = Duration::from_secs(30);

/// Has the last word on each judgement: it may add violations of its own, and strike others.
pub type Amendment = Arc<dyn Fn(&Oracle, &Transcript, &mut Judgement) + Send + Sync>;

/// Says whether a run ends at this finding.
pub type StopRule = Arc<dyn Fn(&Finding) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Settings {
    pub target: Target,
    pub timing: Timing,
    /// Set if the server runs unconfined: what that costs in evidence.
    pub sandbox_gap: Option<Gap>,
    /// In force only with no sandbox: see [`Self::shell_guard`].
    pub shell_guard: ShellGuard,
    /// Runs before each start of the server, to undo what the sandbox does not.
    pub reset: Option<ShellCommand>,
    /// Whether no other process of the server may run beside the one in use, even if it safely could.
    pub runs_alone: bool,
    pub protocol: Option<Revision>,

    pub tools: ToolFilter,
    /// Tools that are never called, whatever the filter says.
    pub skipped: GlobSet,
    /// Tools whose job it is to reach any file, command or address, and so get no canaries.
    pub unconfined: GlobSet,
    /// Arguments that are known to work, by tool.
    pub examples: BTreeMap<String, Vec<Value>>,
    pub properties: Arc<[PropertyDefinition]>,
    pub skipped_properties: SkippedProperties,
    pub hints: Hints,
    pub documented: Arc<Documented>,
    /// Of the APIs that the server calls.
    pub description: Arc<Description>,
    pub learned_api: LearnedApi,
    /// Folders that the server was pointed at, and that its tools may be handed.
    pub folders: Vec<String>,
    pub frame_sizes: FrameSizes,
    /// What these refuse is a finding, and not a note.
    pub clients: Vec<Client>,
    pub amendment: Option<Amendment>,
    /// What the run learns of the server, and all its parts need: secrets to mask, and calls to wait longer for.
    pub learned_secrets: LearnedSecrets,
    pub slow_calls: SlowCalls,
    pub sources: Sources,
    pub change: CodeChange,

    pub seed: u64,
    /// That of this shard.
    pub budget: Budget,
    pub stops_at: Option<StopRule>,
    /// How long one finding may be shrunk.
    pub shrink_time: Duration,
    pub follows_coverage: bool,
    /// Whether any server may get the probes, as one must to show an exception again.
    pub allows_probes: bool,
    pub jobs: usize,
    pub shard: Part,
    pub corpus: PathBuf,
    pub replays_corpus: bool,
    /// Where inputs worth exploring are kept, if anywhere.
    pub inputs: Option<PathBuf>,
    /// Where the recipes of tools are kept, if anywhere.
    pub recipes: Option<PathBuf>,
    /// Where `learned_api` is kept, if anywhere.
    pub learned_api_file: Option<PathBuf>,
}

/// When the search ends: at whichever limit comes first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    /// Leaves triage some of the time before `--deadline`.
    pub ends_by: Option<Instant>,
}

/// How far processes of the server can be kept from disturbing each other.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Isolation {
    /// They could fight over a lock, a port or a file, so there is one at a time.
    None,
    /// They share a folder or the network, so all but one must be idle.
    Partial,
    Full,
}

impl Settings {
    pub fn new(target: Target, timing: Timing) -> Self {
        Self {
            sources: target.sources(),
            shell_guard: ShellGuard::new(target.environment().is_some()),
            learned_secrets: LearnedSecrets::of_files(&target.words()),
            target,
            timing,
            sandbox_gap: None,
            reset: None,
            runs_alone: false,
            protocol: None,
            tools: ToolFilter::ReadOnly,
            skipped: GlobSet::empty(),
            unconfined: GlobSet::empty(),
            examples: BTreeMap::new(),
            properties: Arc::default(),
            skipped_properties: SkippedProperties::default(),
            hints: Hints::default(),
            documented: Arc::default(),
            description: Arc::default(),
            learned_api: LearnedApi::default(),
            folders: Vec::new(),
            frame_sizes: FrameSizes::default(),
            clients: Vec::new(),
            amendment: None,
            slow_calls: SlowCalls::default(),
            change: CodeChange::default(),
            seed: 0,
            budget: Budget::default(),
            stops_at: None,
            shrink_time: DEFAULT_SHRINK_TIME,
            follows_coverage: false,
            allows_probes: true,
            jobs: 1,
            shard: Part::default(),
            corpus: PathBuf::new(),
            replays_corpus: true,
            inputs: None,
            recipes: None,
            learned_api_file: None,
        }
    }

    /// With a budget in cases, costs come from a model: measured ones would change the order of cases.
    pub fn has_modelled_clock(&self) -> bool {
        self.budget.cases.is_some()
    }

    /// Whether a server can be started with the probes.
    pub fn can_probe(&self) -> bool {
        self.allows_probes && matches!(self.target, Target::Command(_))
    }

    /// What keeps text that a shell acts on from a server with no sandbox.
    pub fn shell_guard(&self) -> Option<&ShellGuard> {
        (!self.target.is_sandboxed()).then_some(&self.shell_guard)
    }

    pub fn isolation(&self) -> Isolation {
        let Target::Command(launch) = &self.target else {
            return Isolation::None;
        };
        match &launch.sandbox {
            // A process that starts ahead would come before the reset that is meant for it.
            _ if self.runs_alone || self.reset.is_some() => Isolation::None,
            Some(sandbox) if sandbox.has_own_network && !sandbox.shares_folders => Isolation::Full,
            Some(sandbox) if sandbox.has_own_network || launch.endpoint.is_none() => {
                Isolation::Partial
            }
            _ => Isolation::None,
        }
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(&self.private_values()).with_learned(self.learned_secrets.clone())
    }

    /// The variables and headers that the user gave, and the credentials in the command, each with a name.
    pub fn private_values(&self) -> Vec<(String, String)> {
        let environment = self.target.environment();
        let given = environment.map_or(&[][..], |environment| environment.given());
        let of_http = self.target.endpoint().map(|endpoint| endpoint.secrets());
        let mut values = [given, &of_http.unwrap_or_default()].concat();
        if let Target::Command(launch) = &self.target {
            let words = launch.arguments.iter().filter_map(|word| word.to_str());
            values.extend(credentials_in_command(words));
        }
        values
    }
}

/// Which tools may be called.
#[derive(Clone, Debug)]
pub enum ToolFilter {
    All,
    /// For a server that nothing confines.
    ReadOnly,
    Named(GlobSet),
    /// None, since nothing keeps the server from its real APIs.
    BeyondReach,
}

impl ToolFilter {
    pub const BEYOND_REACH: &str = "the server runs where its requests cannot be sent to the stand-in; give --allow-net to let it call its real APIs";

    /// The tools that `patterns` name; with none, as many as it is safe to call.
    pub fn new(patterns: &[String], is_sandboxed: bool) -> Result<Self, globset::Error> {
        Ok(match patterns {
            [] if is_sandboxed => Self::All,
            [] => Self::ReadOnly,
            _ => {
                let globs = patterns.iter().map(|pattern| Glob::new(pattern));
                Self::Named(GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?)
            }
        })
    }

    /// Why `tool` must not be called, if it must not.
    pub fn objection(&self, tool: &Tool) -> Option<&'static str> {
        match self {
            Self::ReadOnly if !tool.is_read_only() => Some(
                "not marked read-only, and there is no sandbox; name it with --tools to call it",
            ),
            Self::Named(globs) if !globs.is_match(&tool.name) => Some("not named by --tools"),
            Self::BeyondReach => Some(Self::BEYOND_REACH),
            _ => None,
        }
    }
}

/// One of so many equal parts of the work. The index counts from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub index: usize,
    pub count: usize,
}

impl Default for Part {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Part {
    /// A part of this part. Parts that are split in different ways still never overlap.
    pub fn split(self, inner: Self) -> Self {
        Self {
            index: self.index + self.count * inner.index,
            count: self.count * inner.count,
        }
    }

    /// This part's share of `total`.
    pub fn share_of(self, total: u64) -> u64 {
        let count = self.count as u64;
        total / count + u64::from((self.index as u64) < total % count)
    }

    /// Whether the item of this index is this part's to do.
    pub fn has(self, index: usize) -> bool {
        index % self.count == self.index
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_with_unequal_jobs_leave_no_case_out_and_try_none_twice() {
        let (mut tried, mut budget) = (Vec::new(), 0);
        for (index, jobs) in [1, 3, 4].into_iter().enumerate() {
            for job in 0..jobs {
                let part = Part { index, count: 3 }.split(Part {
                    index: job,
                    count: jobs,
                });
                tried.extend((0..100).filter(|case| part.has(*case)));
                budget += part.share_of(1001);
            }
        }
        tried.sort_unstable();
        assert_eq!((tried, budget), (Vec::from_iter(0..100), 1001));
    }
}

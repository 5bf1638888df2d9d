//! What the server's replies have taught about its tools.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use super::chain_form::as_chain;
use super::known_tool::{KnownTool, LONGEST_TEXT, Refusal};
use super::marks::marked;
use super::places::places;
use crate::case::shorthand::{self, Shorthand};
use crate::case::transcript::Transcript;
use crate::case::{Case, Step};
use crate::generate::{Callable, is_on_real_host};
use crate::protocol::catalog::Catalog;
use crate::text;

/// Past a tool's first successes, only one in this many is studied.
const STUDIED_ONE_IN: u64 = 128;
/// A call that takes this long is easy to meet in flight, and a longer one only costs time.
const LONG_ENOUGH: Duration = Duration::from_millis(30);
const MOST_RESOURCES: usize = 64;
/// No chain is learned from a later step.
const LAST_STUDIED_STEP: usize = 16;

/// The folders and files that a server's tools may be handed.
#[derive(Default)]
pub struct Surroundings {
    /// The folders that the server was started with.
    pub roots: Vec<String>,
    /// Its working folder, if nothing that it writes there lasts.
    pub work: Option<String>,
    /// Some files: the index of the root, and the name.
    pub files: Vec<(usize, String)>,
    pub has_samples: bool,
}

pub struct Knowledge {
    pub(super) tools: Vec<KnownTool>,
    by_name: HashMap<String, usize>,
    /// How many tools have each word in their name.
    word_counts: HashMap<String, usize>,
    pub(super) instructions: String,
    pub(super) roots: Vec<String>,
    work: Option<String>,
    pub(super) files: Vec<(usize, String)>,
    pub(super) has_samples: bool,
    /// Some of the listed resources; nothing if the server has none to read.
    pub(super) resources: Option<Vec<String>>,
    /// Whether times may steer the cases. They would keep a seed from sending the same bytes.
    is_timed: bool,
}

impl Knowledge {
    pub fn new(
        catalog: &Catalog,
        tools: Vec<Callable>,
        surroundings: Surroundings,
        is_timed: bool,
    ) -> Self {
        let listings = catalog.tools.iter().map(|tool| (&tool.name, &tool.listing));
        let listings: HashMap<_, _> = listings.collect();
        let study = |tool: Callable| {
            let listing = listings.get(&tool.name).copied();
            KnownTool::new(tool, listing)
        };
        let tools: Vec<_> = tools.into_iter().map(study).collect();
        let mut word_counts = HashMap::new();
        for word in tools.iter().flat_map(|known| &known.words) {
            *word_counts.entry(word.clone()).or_default() += 1;
        }
        let names = tools.iter().map(|known| known.tool.name.clone());
        let resources = catalog.resources.iter().filter(|uri| !is_on_real_host(uri));
        Self {
            by_name: names.zip(0..).collect(),
            tools,
            word_counts,
            instructions: text::clip(&catalog.instructions, 2 * LONGEST_TEXT),
            roots: surroundings.roots,
            work: surroundings.work,
            files: surroundings.files,
            has_samples: surroundings.has_samples,
            resources: catalog
                .declares("resources")
                .then(|| resources.take(MOST_RESOURCES).cloned().collect()),
            is_timed,
        }
    }

    pub fn has_working_call(&self, tool: &str) -> bool {
        self.of(tool).is_some_and(|known| !known.chains.is_empty())
    }

    pub fn working_steps(&self, tool: &str) -> Option<Vec<Step>> {
        self.of(tool)?.chains.first().cloned()
    }

    /// The tool's recipe, if it takes more than a call that the schema alone suggests.
    pub fn learned_recipe(&self, tool: &str) -> Option<&[Step]> {
        let known = self.of(tool)?;
        let recipe = known.recipe.as_deref();
        recipe.filter(|steps| !known.is_plausible(steps))
    }

    pub(super) fn recipes(&self) -> impl Iterator<Item = (&KnownTool, &[Step])> {
        let all = self.tools.iter();
        all.filter_map(|known| Some((known, known.recipe.as_deref()?)))
    }

    pub fn of(&self, tool: &str) -> Option<&KnownTool> {
        self.tools.get(self.index_of(tool)?)
    }

    pub(super) fn index_of(&self, tool: &str) -> Option<usize> {
        self.by_name.get(tool).copied()
    }

    /// Whether `word` is a prefix that the tools share, and so relates no two of them.
    pub(super) fn is_in_most_names(&self, word: &str) -> bool {
        let count = self.word_counts.get(word).copied().unwrap_or(0);
        count > 4 && 4 * count > 3 * self.tools.len()
    }

    /// What `{"$root": index}` stands for, if tools may be handed that folder.
    pub(super) fn root(&self, index: usize) -> Option<&str> {
        self.roots
            .get(index)
            .or(self.work.as_ref())
            .map(|root| &**root)
    }

    /// `path` in a form that holds on any machine, if it is in one of the server's folders.
    pub(super) fn within_root(&self, path: &str) -> Option<Value> {
        (0..=self.roots.len()).find_map(|index| match path.strip_prefix(self.root(index)?)? {
            "" => Some(shorthand::root(index)),
            rest if rest.starts_with('/') => {
                Some(shorthand::join([shorthand::root(index), rest.into()]))
            }
            _ => None,
        })
    }

    /// `steps` with no path of this machine in them.
    pub fn portable(&self, mut steps: Vec<Step>) -> Vec<Step> {
        for step in &mut steps {
            for place in places(step) {
                let path = place.get(step).and_then(Value::as_str);
                if let Some(inside) = path.and_then(|path| self.within_root(path)) {
                    place.set(step, inside);
                }
            }
        }
        steps
    }

    /// `steps` with this number in their marks, unless a schema has no room for it.
    pub fn marked(&self, steps: &[Step], number: &str) -> Vec<Step> {
        let all: Vec<_> = steps.iter().map(|step| marked(step, number)).collect();
        let is_allowed = |step| self.allows(step, &|_| None);
        let is_spoilt = |(old, new)| old != new && !is_allowed(new) && is_allowed(old);
        match steps.iter().zip(&all).any(is_spoilt) {
            true => steps.into(),
            false => all,
        }
    }

    /// Whether `step` fits its tool's schema, with `samples` standing in for what earlier replies will give.
    pub(super) fn allows(
        &self,
        step: &Step,
        sample_of: &dyn Fn(&Shorthand) -> Option<Value>,
    ) -> bool {
        let Some((tool, arguments)) = step.tool_call() else {
            return true;
        };
        let schema = self.of(tool).map(|known| known.tool.arguments.schema());
        if shorthand::is_plain(arguments) {
            return schema.is_some_and(|schema| schema.is_valid(arguments));
        }
        let mut bound = arguments.clone();
        shorthand::bind(&mut bound, &mut |shorthand| match shorthand {
            Shorthand::Root(index) => self.root(*index).map(Value::from),
            _ => sample_of(shorthand),
        });
        let both = schema.zip(shorthand::expand(&bound));
        both.is_some_and(|(schema, arguments)| schema.is_valid(&arguments))
    }

    pub fn learn(&mut self, case: &Case, transcript: &Transcript) {
        // A call that failed has made nothing that a later one needs.
        let mut failed = Vec::new();
        for (sent, reply) in transcript.answered() {
            let index = sent.tool().and_then(|tool| self.by_name.get(tool));
            let at = sent.step().filter(|at| *at < case.steps.len());
            let Some((&index, at)) = index.zip(at).filter(|_| sent.is_owed()) else {
                continue;
            };
            let steps = || {
                let kept = (0..=at).filter(|index| *index == at || !failed.contains(index));
                let kept = kept.map(|index| &case.steps[index]);
                as_chain(kept).filter(|_| at <= LAST_STUDIED_STEP)
            };
            let known = &mut self.tools[index];
            known.asks_client |= transcript.received.iter().any(|one| one.answer.is_some());
            if reply.is_interim() || !transcript.has_worked(sent) {
                let schema = known.tool.arguments.schema();
                if known.first_refusal.is_none()
                    && at == 0
                    && !reply.is_interim()
                    && schema.is_valid(&sent.params()["arguments"])
                {
                    let call = steps().and_then(|mut chain| chain.pop());
                    known.first_refusal = call.map(|call| (call, Refusal::of(sent, reply)));
                }
                // It had worked thanks to what earlier cases left behind.
                let is_as_long = |chain: &Vec<Step>| chain.len() == at + 1;
                if known.chains.iter().chain(&known.recipe).any(is_as_long)
                    && let Some(chain) = as_chain(&case.steps[..=at])
                {
                    known.forget(&chain);
                }
                failed.extend((at <= LAST_STUDIED_STEP).then_some(at));
                continue;
            }
            known.successes += 1;
            known.works_locally |= transcript.upstream_of(sent).next().is_none();
            let is_wanted = known.chains.len() < 2 && (known.successes < 1000 || at > 0);
            if is_wanted || known.successes <= 8 || known.successes.is_multiple_of(STUDIED_ONE_IN) {
                known.note_outputs(sent, reply);
                steps().into_iter().for_each(|chain| known.add_chain(chain));
            }
            let miss = |time: Duration| time.div_duration_f64(LONG_ENOUGH).ln().abs();
            let is_better = known
                .slow_call
                .as_ref()
                .is_none_or(|(best, _)| miss(sent.waited) < miss(*best));
            if self.is_timed && is_better && transcript.starts == 0 && at == 0 {
                let call = steps().and_then(|mut chain| chain.pop());
                known.slow_call = call
                    .map(|call| (sent.waited, call))
                    .or(known.slow_call.take());
            }
        }
    }
}

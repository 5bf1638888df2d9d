//! Builds a case call by call, with the arguments of each taken from the calls before it.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::chain_form::usual_name;
use super::facts::Fact;
use super::knowledge::Knowledge;
use super::known_tool::KnownTool;
use super::marks::{MARK, marked, new_number};
use super::places::{PayloadLeaf, is_path, places};
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Step, lookup};
use crate::generate::choices::Choose;
use crate::generate::value::is_harmless_as;

/// The weight of leaving an argument as it is, against those of [`Fact::fits`].
const KEEP: usize = 6;
const MOST_FACTS: usize = 96;

/// The index of one of `weights`, chosen in proportion to them.
pub fn weighted(weights: &[usize], u: &mut Unstructured) -> usize {
    let mut rest = u.below(weights.iter().sum());
    let is_chosen = |weight: &usize| rest.checked_sub(*weight).map(|less| rest = less).is_none();
    weights.iter().position(is_chosen).unwrap_or(0)
}

pub struct Chain<'a> {
    pub knowledge: &'a Knowledge,
    pub steps: Vec<Step>,
    pub facts: Vec<Fact>,
    pub number: String,
}

impl<'a> Chain<'a> {
    pub fn new(knowledge: &'a Knowledge, u: &mut Unstructured) -> Self {
        let number = new_number(u);
        let mut facts = Vec::new();
        if let Some(root) = knowledge.roots.get(u.below(knowledge.roots.len())) {
            let index = knowledge
                .roots
                .iter()
                .position(|one| one == root)
                .unwrap_or(0);
            facts.push(Fact::new(
                "directory",
                "",
                shorthand::root(index),
                json!(root),
            ));
            for ending in ["", ".txt"] {
                let inside = format!("/{MARK}{number}{ending}");
                let sample = json!(format!("{root}{inside}"));
                let value = shorthand::join([shorthand::root(index), inside.into()]);
                facts.push(Fact::new("file", "", value, sample));
            }
        }
        if let Some((index, name)) = u.pick(&knowledge.files)
            && let Some(root) = knowledge.roots.get(*index)
        {
            let sample = json!(format!("{root}/{name}"));
            let value = shorthand::join([shorthand::root(*index), format!("/{name}").into()]);
            facts.push(Fact::new("file", "", value, sample));
            facts.push(Fact::new("file", "", json!(name), json!(name)));
        }
        if let Some(uri) = u.pick(knowledge.resources.as_deref().unwrap_or_default()) {
            facts.push(Fact::new("uri", "", json!(uri), json!(uri)));
        }
        Self {
            knowledge,
            steps: Vec::new(),
            facts,
            number,
        }
    }

    /// `steps` as they are, with no number in their marks.
    pub fn of(knowledge: &'a Knowledge, steps: &[Step]) -> Self {
        let mut chain = Self {
            knowledge,
            steps: Vec::new(),
            facts: Vec::new(),
            number: String::new(),
        };
        steps.iter().for_each(|step| chain.push(step.clone()));
        chain
    }

    pub fn allows(&self, step: &Step) -> bool {
        self.knowledge.allows(step, &|shorthand| {
            let is_its = |fact: &&Fact| Shorthand::of(&fact.value).as_ref() == Some(shorthand);
            let fact = matches!(shorthand, Shorthand::Reply { .. })
                .then(|| self.facts.iter().find(is_its));
            Some(fact??.sample.clone())
        })
    }

    /// `step` with this case's number in its marks, where its schema lets it have that.
    pub fn mark(&self, step: &Step) -> Step {
        let marked = marked(step, &self.number);
        if self.allows(&marked) {
            marked
        } else {
            step.clone()
        }
    }

    /// Adds a step, and with it what it takes and gives.
    pub fn push(&mut self, mut step: Step) {
        let tool = step.tool_call().map(|(tool, _)| tool.to_owned());
        if let Some(known) = tool.and_then(|tool| self.knowledge.of(&tool)) {
            let tool = &known.tool.name;
            for place in places(&step) {
                let value = place.get(&step);
                let is_new = |value: &&Value| self.facts.iter().all(|fact| fact.value != **value);
                let fact = |value: &Value| {
                    let sample = shorthand::expand(value).unwrap_or_default();
                    Fact::new(&place.name, tool, value.clone(), sample)
                };
                self.facts.extend(
                    value
                        .filter(|value| value.is_string() || is_new(value))
                        .map(fact),
                );
            }
            if !known.outputs.is_empty() {
                let name = step
                    .name
                    .get_or_insert_with(|| usual_name(tool, self.steps.len()));
                self.facts.extend(
                    known
                        .outputs
                        .iter()
                        .map(|output| output.of_step(name, tool)),
                );
            }
            self.facts.truncate(MOST_FACTS);
        }
        self.steps.push(step);
    }

    /// Adds steps that were learned together, and so may refer to each other.
    pub fn extend(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.push(self.mark(step)));
    }

    /// Adds what a successful call of the tool needs, and gives that call without adding it.
    pub fn prepare(&mut self, known: &KnownTool, u: &mut Unstructured) -> Step {
        let shortish = u.below(known.chains.len()).min(u.below(known.chains.len()));
        match known
            .chains
            .get(shortish)
            .and_then(|chain| chain.split_last())
        {
            Some((call, before)) => {
                self.extend(before);
                self.mark(call)
            }
            None => self.call(known, u),
        }
    }

    /// A call whose arguments come from earlier steps wherever those have something that suits.
    pub fn call(&self, known: &KnownTool, u: &mut Unstructured) -> Step {
        let is_self_contained = |step: &&Step| {
            let refers = |shorthand: &Shorthand| matches!(shorthand, Shorthand::Reply { .. });
            step.payload()
                .is_some_and(|params| !shorthand::holds(params, &refers))
        };
        let learned = u.pick(&known.chains).and_then(|chain| chain.last());
        let mut step = match (
            u.below(10),
            learned.filter(is_self_contained),
            u.pick(known.plausible()),
        ) {
            (0..=3, Some(step), _) => self.mark(step),
            (0..=8, _, Some(arguments)) => self.mark(&known.tool.call(arguments.clone())),
            _ => known.tool.call(known.tool.arguments.valid(u)),
        };
        step.name = None;
        for place in places(&step) {
            self.feed(&mut step, &place, KEEP, u);
        }
        step
    }

    /// Puts a fact in one place of `step`, unless the choice falls on leaving it, which has the weight `keep`.
    pub fn feed(&self, step: &mut Step, place: &PayloadLeaf, keep: usize, u: &mut Unstructured) {
        // Not even a plain word is harmless as a command or a host.
        if !is_harmless_as(MARK, &place.name) {
            return;
        }
        let tool = step.tool_call().map_or("", |(tool, _)| tool);
        let mut weights = Fact::fits(&self.facts, place, tool);
        weights.push(keep);
        let Some(fact) = self.facts.get(weighted(&weights, u)) else {
            return;
        };
        let is_file_name = fact.sample.as_str().is_some_and(|text| {
            !text.starts_with(['/', '.']) && lookup::words(text).count() == 1 && !fact.is_uri()
        });
        let value = match fact.value.clone() {
            name if is_file_name
                && is_path(&place.name)
                && !self.knowledge.roots.is_empty()
                && u.percent(40) =>
            {
                shorthand::join([shorthand::root(0), "/".into(), name])
            }
            value => value,
        };
        let as_text = shorthand::join([value.clone()]);
        let spellings = [value, as_text].into_iter().take(
            if fact.sample.is_number() && fact.value.is_object() {
                2
            } else {
                1
            },
        );
        let mut changed = spellings.map(|value| place.with(step, value));
        if let Some(changed) = changed.find(|changed| self.allows(changed)) {
            *step = changed;
        }
    }

    /// A tool to go on with: of a few, the one whose arguments the facts suit best.
    pub fn next_tool(&self, u: &mut Unstructured) -> Option<&'a KnownTool> {
        let pull = |known: &KnownTool| {
            let Some(arguments) = known.plausible().first() else {
                return 1;
            };
            let step = known.tool.call(arguments.clone());
            let best = |place: &PayloadLeaf| {
                Fact::fits(&self.facts, place, &known.tool.name)
                    .into_iter()
                    .max()
            };
            // A tool that takes nothing may show what the others did.
            places(&step)
                .iter()
                .take(4)
                .filter_map(best)
                .max()
                .unwrap_or(10)
                .max(1)
        };
        let few: Vec<_> = (0..5)
            .filter_map(|_| u.pick(&self.knowledge.tools))
            .collect();
        let weights: Vec<_> = few.iter().map(|known| pull(known)).collect();
        few.get(weighted(&weights, u)).copied()
    }

    /// Calls of up to `count` tools that may show what the steps so far did.
    pub fn observers(&self, count: usize, u: &mut Unstructured) -> Vec<Step> {
        let tools = &self.knowledge.tools;
        let start = u.below(tools.len());
        let readers = tools[start..].iter().chain(&tools[..start]).take(64);
        let mut readers: Vec<_> = readers.filter(|known| is_reader(known)).collect();
        // Those that need no argument show the most.
        readers.sort_by_key(|known| known.tool.arguments.simplest() != json!({}));
        let call = |known: &KnownTool| match known.tool.arguments.simplest() {
            none if none == json!({}) => known.tool.call(none),
            _ => self.call(known, u),
        };
        readers.into_iter().take(count).map(call).collect()
    }
}

/// Many servers mark no tool as read-only, so the name counts too.
pub fn is_reader(known: &KnownTool) -> bool {
    let verbs = [
        "get", "read", "list", "search", "find", "count", "show", "query", "fetch", "view",
        "describe", "status", "stats", "info", "lookup",
    ];
    let words = crate::generate::value::words_of(&known.tool.name);
    known.tool.is_read_only || words.iter().any(|word| verbs.contains(&word.as_str()))
}

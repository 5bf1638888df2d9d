//! Finds out, with marked values, what a tool stores and which requests show it.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::prover::{Prover, arguments_of, mark, number, start_of_marks, tool_of, with_argument};
use super::roles::{self, ends_in, is_content};
use crate::case::Step;
use crate::case::property::quoted;
use crate::exec::Halt;
use crate::generate::guided::{
    Knowledge, KnownTool, MARK, PayloadLeaf, is_path, is_reader, marked, places,
};
use crate::generate::value::is_harmless_as;

/// A record has the marks from ten times its own index on. The first is its key.
const MOST_TEXTS: usize = 6;
/// The marks of other values.
pub const ABSENT: usize = 70;
pub const NEW: usize = 80;
pub const OF_SET_UP: usize = 90;
const MOST_READERS: usize = 8;
const MOST_TEMPLATES: usize = 4;

/// One thing that a tool makes.
#[derive(Clone)]
pub struct Record {
    /// Its set-up, and then the call, as `made`.
    pub steps: Vec<Step>,
    pub texts: Vec<Text>,
}

/// An argument of that call which has a mark in it.
#[derive(Clone)]
pub struct Text {
    pub place: PayloadLeaf,
    /// As an expression.
    pub mark: String,
    pub index: usize,
}

/// How a request is made that may show a record.
#[derive(Clone)]
pub enum Way {
    Tool(String),
    Template(String),
    ResourceList,
}

#[derive(Clone)]
pub struct Reader {
    pub way: Way,
    /// The texts that it shows, and was not sent. Never empty.
    pub shown: Vec<Text>,
    /// Whether it is asked for one record, and is no list or search.
    pub is_keyed: bool,
}

pub struct Store {
    pub tool: String,
    pub record: Record,
    /// The one that shows the most comes first. Never empty.
    pub readers: Vec<Reader>,
    /// Whether that one gives the same twice.
    pub is_steady: bool,
}

impl Record {
    /// `is_full` adds the optional texts.
    fn new(
        knowledge: &Knowledge,
        known: &KnownTool,
        chain: &[Step],
        is_full: bool,
    ) -> Option<Self> {
        let (call, set_up) = chain.split_last()?;
        let mut steps = Vec::from_iter(set_up.iter().map(|step| marked(step, &number(OF_SET_UP))));
        for (step, number) in steps.iter_mut().zip(1..) {
            step.name.get_or_insert_with(|| format!("step{number}"));
        }
        let mut call = marked(call, &number(OF_SET_UP)).named("made");
        for (name, _) in known.arguments().filter(|_| is_full) {
            let value = match () {
                () if ends_in(name, &["tag", "label"]) => json!([MARK]),
                () if is_content(name) => json!(MARK),
                () => continue,
            };
            let fuller = with_argument(&call, name, value);
            if arguments_of(&call).get(name).is_none() && knowledge.allows_after(&steps, &fuller) {
                call = fuller;
            }
        }
        let (mut texts, of_set_up) = (Vec::new(), json!(steps).to_string());
        for place in places(&call).into_iter().filter(|place| place.is_text) {
            let (old, index) = (place.get(&call)?.clone(), texts.len());
            let is_free = is_content(&place.name) && !is_path(&place.name) && old.is_string();
            let is_marked = old.to_string().contains(MARK) && !of_set_up.contains(&old.to_string());
            let new = match () {
                () if is_free || old == MARK => mark(index).into(),
                () if is_marked => place.get(&marked(&call, &number(index)))?.clone(),
                () => continue,
            };
            let changed = place.with(&call, new);
            if index < MOST_TEXTS
                && is_harmless_as(MARK, &place.name)
                && knowledge.allows_after(&steps, &changed)
            {
                call = changed;
                let mark = quoted(mark(index));
                texts.push(Text { place, mark, index });
            }
        }
        steps.push(call);
        (!texts.is_empty()).then_some(Self { steps, texts })
    }

    pub fn call(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    pub fn with_call(&self, call: Step) -> Self {
        let mut record = self.clone();
        record.steps.splice(self.steps.len() - 1.., [call]);
        record
    }

    /// The call that makes another, with the same set-up. `nth` is from 1 to 6.
    pub fn sibling(&self, nth: usize) -> Step {
        let renumbered = |call: Step, text: &Text| {
            let new = marked(&call, &number(10 * nth + text.index));
            text.place
                .with(&call, text.place.get(&new).cloned().unwrap_or_default())
        };
        let call = self.texts.iter().fold(self.call().clone(), renumbered);
        call.named(&format!("made{nth}"))
    }

    /// A call of `tool` that is about this record.
    pub fn linked(&self, knowledge: &Knowledge, tool: &str) -> Option<Step> {
        let source = (&self.steps[..], self.steps.len() - 1);
        knowledge.linked_call(source, knowledge.of(tool)?, &number(0))
    }

    pub fn read(&self, knowledge: &Knowledge, way: &Way, name: &str) -> Option<Step> {
        let step = match way {
            Way::Template(template) => knowledge.linked_read(self.call(), template)?,
            Way::ResourceList => Step::request("resources/list", None),
            Way::Tool(tool) => {
                let call = self.linked(knowledge, tool)?;
                let searched = places(&call).into_iter().filter(|it| is_searched(&it.name));
                searched.fold(call.clone(), |call, it| {
                    it.with(&call, start_of_marks().into())
                })
            }
        };
        Some(step.named(name))
    }

    /// Its steps, and then these.
    pub fn and(&self, steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
        self.steps.iter().cloned().chain(steps).collect()
    }
}

/// A recipe may take its id from a list that other cases have filled. This chain makes the thing instead.
fn with_own_parent(knowledge: &Knowledge, known: &KnownTool) -> Option<Vec<Step>> {
    let first = known.recipe.as_ref().or(known.chains.first())?.first()?;
    let list = knowledge.of(tool_of(first)).filter(|it| is_reader(it))?;
    let mut creators = knowledge.tools().iter().filter(|it| roles::creates(it));
    let creator = creators.find(|it| roles::are_about_one_thing(knowledge, it, list))?;
    let parent = [creator
        .tool
        .call(creator.plausible().first()?.clone())
        .named("parent")];
    let call = knowledge.linked_call((&parent, 0), known, "")?;
    Some([&parent[..], &[call]].concat())
}

fn is_searched(name: &str) -> bool {
    ends_in(
        name,
        &["query", "q", "search", "text", "term", "keyword", "pattern"],
    )
}

/// The tools that need no API, those whose names are most like that of `known` first.
pub fn local_tools<'k>(prover: &'k Prover, known: &KnownTool) -> Vec<&'k KnownTool> {
    let (feedback, catalog) = (&prover.search.feedback, &prover.search.era().oracle.catalog);
    let is_local = |it: &&KnownTool| it.works_locally || !feedback.calls_api(&it.tool.name);
    let mut all = Vec::from_iter(feedback.knowledge.tools().iter().filter(is_local));
    all.retain(|one| {
        let listed = catalog.tools.iter().find(|it| it.name == one.tool.name);
        !one.tool.needs_task && listed.is_some_and(|it| !it.runs_sql() && !it.runs_code())
    });
    let own = roles::nouns(&feedback.knowledge, known);
    let shared = |it: &KnownTool| {
        it.words
            .iter()
            .filter(|word| own.contains(&&***word))
            .count()
    };
    all.sort_by_key(|it| Reverse(shared(it)));
    all
}

impl Store {
    /// Nothing unless some request shows what `tool` was given.
    pub fn find(prover: &mut Prover, tool: &str) -> Result<Option<Self>, Halt> {
        let Some(known) = prover.knowledge().of(tool) else {
            return Ok(None);
        };
        // The first call to work may have been a boundary, with no mark to make it new each time.
        let likely = Vec::from_iter(
            known
                .plausible()
                .first()
                .map(|it| known.tool.call(it.clone())),
        );
        let with_parent = with_own_parent(prover.knowledge(), known);
        let learned = known
            .recipe
            .iter()
            .chain([&likely])
            .chain(known.chains.first());
        let chains = with_parent.iter().chain(learned);
        let variants = chains.flat_map(|chain| [(chain, true), (chain, false)]);
        let mut records = Vec::<Record>::new();
        for record in variants
            .filter_map(|(chain, is_full)| Record::new(prover.knowledge(), known, chain, is_full))
        {
            records.extend(
                records
                    .iter()
                    .all(|it| it.steps != record.steps)
                    .then_some(record),
            );
        }
        let readers = local_tools(prover, known)
            .into_iter()
            .filter(|it| is_reader(it));
        let mut ways = Vec::from_iter(
            readers
                .take(MOST_READERS)
                .map(|it| Way::Tool(it.tool.name.clone())),
        );
        let catalog = &prover.search.era().oracle.catalog;
        ways.extend(
            catalog
                .templates
                .iter()
                .take(MOST_TEMPLATES)
                .cloned()
                .map(Way::Template),
        );
        ways.extend(catalog.declares("resources").then_some(Way::ResourceList));
        for record in records {
            let Some(mut readers) = readers_of(prover, &record, &ways)? else {
                continue;
            };
            // A list shows the key too, but only until other records crowd this one out.
            readers.sort_by_key(|it| {
                let contents = it.shown.iter().filter(|text| is_content(&text.place.name));
                Reverse((
                    contents.count(),
                    it.is_keyed,
                    matches!(it.way, Way::Tool(_)),
                ))
            });
            if readers.is_empty() {
                break;
            }
            let mut store = Self {
                tool: tool.into(),
                record,
                readers,
                is_steady: false,
            };
            let reads = ["before", "after"].map(|name| store.read(prover, name));
            let played = prover.play(&store.record.and(reads.into_iter().flatten()))?;
            if let Some(played) = played.filter(|it| it.is_true("made.ok")) {
                store.is_steady = played.is_true(&store.is_unchanged());
                return Ok(Some(store));
            }
        }
        Ok(None)
    }

    /// By the best reader.
    pub fn read(&self, prover: &Prover, name: &str) -> Option<Step> {
        self.record
            .read(prover.knowledge(), &self.readers[0].way, name)
    }

    /// The record in the reply to the step of this name, as an expression.
    pub fn seen_by(&self, step: &str) -> String {
        format!("record({step}, {})", self.readers[0].shown[0].mark)
    }

    pub fn is_unchanged(&self) -> String {
        format!("{} == {}", self.seen_by("after"), self.seen_by("before"))
    }
}

/// Nothing if the record is refused.
fn readers_of(
    prover: &mut Prover,
    record: &Record,
    ways: &[Way],
) -> Result<Option<Vec<Reader>>, Halt> {
    let read = |(way, number): (&Way, u32)| {
        Some((
            way.clone(),
            record.read(prover.knowledge(), way, &format!("read{number}"))?,
        ))
    };
    let reads = Vec::from_iter(ways.iter().zip(0..).filter_map(read));
    let played = prover.play(&record.and(reads.iter().map(|it| it.1.clone())))?;
    let Some(played) = played.filter(|it| it.is_true("made.ok and not made.requests")) else {
        return Ok(None);
    };
    let reader = |(way, step): (Way, Step)| {
        let (name, sent) = (step.name.as_ref()?, step.payload().map(Value::to_string));
        let is_shown = |text: &&Text| {
            !sent
                .as_ref()
                .is_some_and(|sent| sent.contains(&mark(text.index)))
                && played.is_true(&format!(
                    "{name}.ok and not {name}.requests and shows({name}, {})",
                    text.mark
                ))
        };
        let shown = Vec::from_iter(record.texts.iter().filter(is_shown).cloned());
        let is_key = |it: &PayloadLeaf| it.is_text && !is_searched(&it.name);
        let is_keyed = places(&step).iter().any(is_key)
            && !roles::has_word(tool_of(&step), &["list", "search"]);
        (!shown.is_empty()).then_some(Reader {
            way,
            shown,
            is_keyed,
        })
    };
    Ok(Some(reads.into_iter().filter_map(reader).collect()))
}

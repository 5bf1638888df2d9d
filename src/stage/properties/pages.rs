//! The pages of a list hold each item once, and its limit is kept.

use serde_json::{Value, json};

use super::prover::{Prover, mark, tool_of, with_argument};
use super::record::{Store, Way};
use super::roles::{has_word, wording};
use crate::case::{Step, shorthand};
use crate::exec::Halt;
use crate::generate::claim::Claim;
use crate::generate::guided::{KnownTool, is_reader, next_page_in};
use crate::generate::value::words_of;
use crate::protocol::rules;

const ITEMS: usize = 3;

wording!(
    counts_other_things,
    r"char\w*|bytes?|lines?|tokens?|words?|depth|seconds?|(per|each) (\w+ )?(group|category|type|file|source|kind)"
);
wording!(
    counts_from_one,
    r"(1|one)[ -](based|indexed)|(start\w*|count\w*|begin\w*) (at|from|with) (1|one)"
);

/// How a list is told where to start.
enum Position {
    /// An offset or a page number, with that of the first page.
    Counted(String, u64),
    Cursor(String),
}

struct List {
    call: Step,
    limit: String,
    position: Option<Position>,
    /// The calls that fill it, and a mark that it shows of each.
    set_up: Vec<Step>,
    marks: Vec<String>,
}

fn spelled(name: &str) -> String {
    words_of(name).join(" ")
}

pub fn is_limit(name: &str) -> bool {
    let names = [
        "limit",
        "max results",
        "page size",
        "per page",
        "max items",
        "max count",
        "top k",
        "num results",
        "count",
    ];
    names.contains(&&*spelled(name))
}

impl List {
    fn new(known: &KnownTool, call: Step) -> Option<Self> {
        let mut names = known.arguments().map(|it| it.0);
        let limit =
            names.find(|it| is_limit(it) && !counts_other_things(known.description_of(it)))?;
        let position = known.arguments().find_map(|(name, schema)| {
            let stated = schema["default"].as_u64().or(schema["minimum"].as_u64());
            let from_one =
                counts_from_one(known.description_of(name)) || counts_from_one(known.description());
            Some(match &*spelled(name) {
                "offset" | "skip" | "start" | "start at" | "start index" => {
                    Position::Counted(name.clone(), stated.unwrap_or(0).max(from_one.into()))
                }
                "page" | "page number" => {
                    Position::Counted(name.clone(), schema["default"].as_u64().unwrap_or(1))
                }
                "page token" | "next token" | "after" => Position::Cursor(name.clone()),
                _ if has_word(name, &["cursor"]) => Position::Cursor(name.clone()),
                _ => return None,
            })
        });
        let call = match &position {
            Some(Position::Counted(name, first)) => with_argument(&call, name, json!(first)),
            Some(Position::Cursor(name)) => with_argument(&call, name, None),
            None => call,
        };
        Some(Self {
            call,
            limit: limit.clone(),
            position,
            set_up: Vec::new(),
            marks: Vec::new(),
        })
    }

    fn page(&self, name: &str, limit: usize) -> Step {
        with_argument(&self.call, &self.limit, json!(limit)).named(name)
    }

    fn steps(&self, pages: impl IntoIterator<Item = Step>) -> Vec<Step> {
        self.set_up.iter().cloned().chain(pages).collect()
    }

    fn examine(&self, prover: &mut Prover) -> Result<(), Halt> {
        let (tool, first) = (tool_of(&self.call), self.page("first", 1));
        if !prover.knowledge().allows_after(&self.set_up, &first) {
            return Ok(());
        }
        let items = |step| format!("items({step}, ours)");
        let ours = |step| format!("({} | select('in', ours) | list | length)", items(step));
        let deed = format!("gives more items than {} asks for", self.limit);
        let claim = Claim::new(
            &rules::LIMIT_KEPT,
            tool,
            &deed,
            format!("{} <= 1", ours("first")),
        )
        .given(format!("{} > 1", ours("whole")))
        .about(&self.limit)
        .evidence("'at most 1 item'", items("first"))
        .with_value("ours", self.marks.clone());
        let whole = self.page("whole", ITEMS);
        if !self.marks.is_empty() {
            prover.test(self.steps([whole.clone(), first.clone()]), claim)?;
        }
        let (name, start) = match &self.position {
            Some(Position::Counted(name, first)) => (name, json!(first + 1)),
            Some(Position::Cursor(name)) => {
                let played = prover.play(&self.steps([first.clone()]))?;
                let last = played.as_ref().and_then(|it| {
                    let mut answered = it.trial.transcript().answered();
                    answered.find(|(sent, _)| sent.step() == Some(self.set_up.len()))
                });
                match last.and_then(|(_, reply)| next_page_in(&reply.message, "first", name)) {
                    Some(cursor) => (name, cursor),
                    None => return Ok(()),
                }
            }
            None => return Ok(()),
        };
        let as_text = |start: Value| {
            let takes_text = prover
                .knowledge()
                .allows_after(&self.set_up, &with_argument(&first, name, json!("1")));
            if takes_text && start.is_object() {
                shorthand::join([start])
            } else {
                start
            }
        };
        let second = with_argument(&self.page("second", 1), name, as_text(start));
        let [all, again, one, two] = ["whole", "again", "first", "second"].map(items);
        let deed = "repeats or skips an item between two pages";
        let claim = Claim::new(
            &rules::PAGES_HOLD_EACH_ONCE,
            tool,
            deed,
            format!("{two} == {all}[1:2]"),
        )
        .given(format!(
            "{all} | length > 1 and {all} == {again} and {one} == {all}[:1]"
        ))
        .about(name)
        .evidence(format!("{all}[:2]"), format!("{one} + {two}"))
        .with_value("ours", self.marks.clone());
        let pages = [whole, first, second, self.page("again", ITEMS)];
        prover.test(self.steps(pages), claim).map(drop)
    }
}

/// With no store, the lists that the server starts with.
pub fn examine(prover: &mut Prover, store: Option<&Store>) -> Result<(), Halt> {
    let (feedback, mut lists) = (&prover.search.feedback, Vec::new());
    let knowledge = &feedback.knowledge;
    for (store, reader) in store
        .iter()
        .flat_map(|it| it.readers.iter().map(move |reader| (it, reader)))
    {
        let Way::Tool(tool) = &reader.way else {
            continue;
        };
        let call = knowledge
            .of(tool)
            .zip(store.record.read(knowledge, &reader.way, ""));
        lists.extend(
            call.and_then(|(known, call)| List::new(known, call))
                .map(|list| List {
                    set_up: store
                        .record
                        .and((1..ITEMS).map(|nth| store.record.sibling(nth))),
                    marks: Vec::from_iter(
                        (0..ITEMS).map(|nth| mark(10 * nth + reader.shown[0].index)),
                    ),
                    ..list
                }),
        );
    }
    for known in knowledge.tools().iter().filter(|_| store.is_none()) {
        let is_local =
            is_reader(known) && known.works_locally && !feedback.calls_api(&known.tool.name);
        let call = known.chains.first().filter(|it| is_local && it.len() == 1);
        let list = call.and_then(|chain| List::new(known, chain[0].clone()));
        lists.extend(list.filter(|list| list.position.is_some()));
    }
    lists.iter().try_for_each(|list| list.examine(prover))
}

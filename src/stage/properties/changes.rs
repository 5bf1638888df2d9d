//! What an update, a deletion and a failed call do to a record.

use serde_json::{Value, json};

use super::prover::{Prover, arguments_of, mark, number, tool_of, with_argument};
use super::record::{ABSENT, NEW, OF_SET_UP, Reader, Record, Store, Text, local_tools};
use super::roles::{self, has_word, is_content, wording};
use crate::case::Step;
use crate::case::property::quoted;
use crate::exec::Halt;
use crate::generate::claim::Claim;
use crate::generate::guided::{KnownTool, is_reader, places, stems};
use crate::protocol::rules;

const MOST_WRITERS: usize = 8;
const MOST_READERS: usize = 4;

wording!(
    replaces_record,
    r"replac\w*|overwrit\w*|whole|entire|in full|reset\w*|clear\w*|defaults?|PUT"
);
wording!(
    promises_to_keep,
    r"keeps?|kept|unchanged|preserv\w*|partial\w*|only [\w ]*(given|provided|specified|passed|supplied)"
);
wording!(
    keeps_deleted,
    r"soft|archiv\w*|trash\w*|recycle\w*|marks?|marked|kept|retain\w*|deactivat\w*|restor\w*|undo\w*|histor\w*|schedul\w*"
);
wording!(
    has_exception,
    r"keeps?|not|no|stays?|remains?|unless|if|when|fails?|refus\w*|must|optional\w*"
);

/// The tools that may change the record, each with a call about it.
pub fn writers(prover: &Prover, store: &Store) -> Vec<Step> {
    let knowledge = prover.knowledge();
    let all = knowledge
        .of(&store.tool)
        .map(|creator| local_tools(prover, creator));
    let all = all
        .into_iter()
        .flatten()
        .filter(|it| !is_reader(it) && it.tool.name != store.tool);
    let calls = all.filter_map(|known| store.record.linked(knowledge, &known.tool.name));
    calls.take(MOST_WRITERS).collect()
}

/// `call` with no optional argument but those that say which record is meant.
pub fn bare_update(known: &KnownTool, call: &Step) -> Step {
    let is_key = |name: &str, value: &Value| {
        !is_content(name) && (value.to_string().contains("$reply") || *value == mark(0))
    };
    let all = arguments_of(call).as_object().into_iter().flatten();
    let optional = all.filter(|(name, value)| !known.requires(name) && !is_key(name, value));
    optional.fold(call.clone(), |call, (name, _)| {
        with_argument(&call, name, None)
    })
}

pub fn examine(prover: &mut Prover, store: &Store) -> Result<(), Halt> {
    for call in writers(prover, store) {
        let knowledge = prover.knowledge();
        let Some((creator, known)) = knowledge.of(&store.tool).zip(knowledge.of(tool_of(&call)))
        else {
            continue;
        };
        let is_related = roles::are_about_one_thing(knowledge, creator, known);
        if roles::deletes(known) && is_related && !keeps_deleted(known.description()) {
            deletion(prover, store, call.clone(), None)?;
        } else if roles::updates(known) && is_related {
            let update = Update::new(prover, store, (creator, known), &call);
            update.examine(prover, store)?;
        }
        failure(prover, store, &call)?;
    }
    for (call, noun) in deletions_of_parent(prover, store) {
        deletion(prover, store, call, Some(&noun))?;
    }
    duplicate(prover, store)
}

struct Update {
    /// It changes nothing yet.
    call: Step,
    /// With the optional arguments that both tools have, and that are no texts, set to other than their defaults.
    record: Record,
    settings: Vec<(String, Value)>,
    /// The texts that it can change, and whether each is optional.
    texts: Vec<(Text, bool)>,
    /// Nothing if its description says that it replaces the record.
    promises_to_keep: Option<bool>,
}

impl Update {
    fn new(
        prover: &Prover,
        store: &Store,
        (creator, known): (&KnownTool, &KnownTool),
        call: &Step,
    ) -> Self {
        let (call, mut record) = (bare_update(known, call), store.record.clone());
        let is_taken = |name: &str| known.arguments().any(|it| it.0 == name);
        let mut settings = Vec::new();
        for (name, schema) in creator
            .arguments()
            .filter(|it| is_taken(it.0) && !known.requires(it.0))
        {
            let choices = creator.choices_of(name).iter().cloned();
            let others = [json!(7), json!(schema["default"] != true)];
            let mut values = choices.chain(others).filter(|it| *it != schema["default"]);
            let with = |value: &Value| with_argument(record.call(), name, value.clone());
            let is_allowed = |it: &Value| prover.knowledge().allows_after(&record.steps, &with(it));
            let is_text = record.texts.iter().any(|text| text.place.name == *name);
            if let Some(value) = values
                .find(is_allowed)
                .filter(|_| !is_text && !has_word(name, &["id"]))
            {
                record = record.with_call(with(&value));
                settings.push((name.clone(), value));
            }
        }
        let shown = store.readers[0].shown.iter();
        let is_key = |text: &Text| {
            !is_content(&text.place.name) && arguments_of(&call).get(&text.place.name).is_some()
        };
        let texts = shown.filter(|text| is_taken(&text.place.name) && !is_key(text));
        let promises = promises_to_keep(known.description());
        Self {
            texts: texts
                .map(|it| (it.clone(), !known.requires(&it.place.name)))
                .collect(),
            promises_to_keep: (promises || !replaces_record(known.description()))
                .then_some(promises),
            call,
            record,
            settings,
        }
    }

    fn steps(
        &self,
        prover: &Prover,
        store: &Store,
        record: &Record,
        text: &Text,
    ) -> Option<Vec<Step>> {
        let (name, new) = (&text.place.name, Value::from(mark(NEW)));
        let is_list = arguments_of(record.call())[name].is_array();
        let update = with_argument(&self.call, name, if is_list { json!([new]) } else { new });
        let [before, after] = ["before", "after"].map(|name| store.read(prover, name));
        Some(record.and([before?, update.named("update"), after?]))
    }

    fn examine(&self, prover: &mut Prover, store: &Store) -> Result<(), Halt> {
        let (tool, new) = (tool_of(&self.call), quoted(mark(NEW)));
        let mut changes = Vec::new();
        for (text, _) in &self.texts {
            let deed = format!("reports success, and leaves {} as it was", text.place.name);
            let claim = Claim::new(
                &rules::UPDATE_CHANGES_NAMED,
                tool,
                &deed,
                format!("shows(after, {new})"),
            )
            .given(format!(
                "shows(after, {new}) or shows(after, {})",
                text.mark
            ))
            .about(&text.place.name)
            .evidence(&new, format!("record(after, {})", text.mark));
            changes.extend(
                self.steps(prover, store, &store.record, text)
                    .map(|steps| (steps, claim)),
            );
        }
        let results = test_together(prover, changes, false)?;
        let working = self
            .texts
            .iter()
            .zip(results)
            .filter(|it| it.1 == Some(true));
        let working = Vec::from_iter(working.map(|it| &it.0.0));
        let Some(is_promised) = self.promises_to_keep else {
            return Ok(());
        };
        let optional = self.texts.iter().filter(|it| it.1).map(|(text, _)| {
            let holds = format!("shows(after, {})", text.mark);
            (&text.place.name, &store.record, holds, text.mark.clone())
        });
        let settings = self.settings.iter().map(|(name, value)| {
            let (member, value) = (quoted(&**name), quoted(value.clone()));
            let holds = format!("record(after, {new})[{member}] == {value}");
            (name, &self.record, holds, value)
        });
        let mut kept = Vec::new();
        for (name, record, holds, value) in optional.chain(settings) {
            let Some(other) = working.iter().find(|other| other.place.name != *name) else {
                continue;
            };
            let was_there = holds
                .replace("(after", "(before")
                .replace(&new, &other.mark);
            let deed = format!(
                "loses {name} in a call that changes only {}",
                other.place.name
            );
            let claim = Claim::new(&rules::UPDATE_KEEPS_REST, tool, &deed, holds)
                .given(format!("shows(after, {new}) and {was_there}"))
                .about(name)
                .evidence(value, format!("record(after, {new})"));
            kept.extend(
                self.steps(prover, store, record, other)
                    .map(|steps| (steps, claim)),
            );
        }
        test_together(prover, kept, is_promised).map(drop)
    }
}

/// A tool that does a thing for one field and not for another does not mean to. One that never does it may.
fn test_together(
    prover: &mut Prover,
    cases: Vec<(Vec<Step>, Claim)>,
    is_promised: bool,
) -> Result<Vec<Option<bool>>, Halt> {
    let asked = cases
        .iter()
        .cloned()
        .map(|(steps, claim)| prover.ask(steps, claim));
    let results = asked.collect::<Result<Vec<_>, _>>()?;
    let is_certain = is_promised || results.contains(&Some(true));
    for ((steps, claim), _) in cases
        .into_iter()
        .zip(&results)
        .filter(|it| *it.1 == Some(false))
    {
        prover.test(steps, claim.certain_if(is_certain))?;
    }
    Ok(results)
}

/// `noun` is set if `call` deletes something else, which the record goes with.
fn deletion(
    prover: &mut Prover,
    store: &Store,
    call: Step,
    noun: Option<&str>,
) -> Result<(), Halt> {
    let read = |reader: &Reader, name| store.record.read(prover.knowledge(), &reader.way, name);
    let keys = |step: &Step| {
        let texts = places(step)
            .into_iter()
            .filter_map(|it| it.get(step).map(Value::to_string));
        Vec::from_iter(texts)
    };
    // Otherwise it may have been told to delete another thing, and not minded that there was none.
    let has_same_key = store.readers.iter().filter(|it| it.is_keyed).any(|reader| {
        read(reader, "").is_some_and(|read| keys(&call).iter().all(|it| keys(&read).contains(it)))
    });
    let mut cases = Vec::new();
    for reader in store.readers.iter().take(MOST_READERS) {
        let Some((before, after)) = read(reader, "before").zip(read(reader, "after")) else {
            continue;
        };
        let (shower, text) = (tool_of(&after).to_owned(), &reader.shown[0].mark);
        if has_word(
            &shower,
            &[
                "history", "log", "audit", "trash", "archive", "deleted", "version", "event",
                "activity", "change",
            ],
        ) {
            continue;
        }
        let deed = match noun {
            Some(noun) => {
                format!("leaves a {noun} that it says it deletes, and {shower} still shows it")
            }
            None => format!("reports success, and {shower} still shows what it deleted"),
        };
        let seen = |step| format!("record({step}, {text})");
        let claim = Claim::new(
            &rules::DELETED_IS_GONE,
            tool_of(&call),
            &deed,
            format!("{} != {}", seen("after"), seen("before")),
        )
        .given(format!("claims_success(delete) and shows(before, {text})"))
        .may_fail("after")
        .certain_if(noun.is_some() || has_same_key)
        .evidence("'nothing of it'", seen("after"));
        cases.push((
            store
                .record
                .and([before, call.clone().named("delete"), after]),
            claim,
        ));
    }
    for (steps, claim) in cases {
        if prover.test(steps, claim)? == Some(false) {
            break;
        }
    }
    Ok(())
}

/// The calls that delete what the record's set-up has made, and say that such records go with it.
fn deletions_of_parent(prover: &Prover, store: &Store) -> Vec<(Step, String)> {
    let (knowledge, steps) = (prover.knowledge(), &store.record.steps);
    let Some(creator) = knowledge.of(&store.tool) else {
        return Vec::new();
    };
    let Some(noun) = roles::nouns(knowledge, creator).pop() else {
        return Vec::new();
    };
    let says_so = |known: &KnownTool| {
        known.description().split(['.', ';', '\n']).any(|sentence| {
            let words = stems(sentence);
            let mut rest = words
                .iter()
                .skip_while(|it| !["and", "with", "including", "also"].contains(&&***it));
            rest.any(|word| word == noun) && !has_exception(sentence)
        })
    };
    let deleters = local_tools(prover, creator).into_iter();
    let deleters =
        deleters.filter(|it| roles::deletes(it) && says_so(it) && !keeps_deleted(it.description()));
    let call = |known: &KnownTool| {
        let is_parent = |step: &Step| {
            knowledge
                .of(tool_of(step))
                .is_some_and(|it| roles::are_about_one_thing(knowledge, it, known))
        };
        let parent = steps[..steps.len() - 1].iter().rposition(is_parent)?;
        Some((
            knowledge.linked_call((steps, parent), known, &number(OF_SET_UP))?,
            noun.to_owned(),
        ))
    };
    deleters.filter_map(call).collect()
}

fn unchanged_by(prover: &Prover, store: &Store, call: Step) -> Option<(Vec<Step>, Claim)> {
    let deed = "fails, and has changed a record all the same";
    let claim = Claim::new(
        &rules::FAILURE_CHANGES_NOTHING,
        tool_of(&call),
        deed,
        store.is_unchanged(),
    )
    .given(format!(
        "not failed.ok and {} is not none",
        store.seen_by("before")
    ))
    .may_fail("failed")
    .may_fail("after")
    .evidence(
        store.seen_by("before"),
        format!("{} or after.text", store.seen_by("after")),
    );
    let [before, after] = ["before", "after"].map(|name| store.read(prover, name));
    let steps = store.record.and([before?, call.named("failed"), after?]);
    store.is_steady.then_some((steps, claim))
}

/// A call that names the record, and beside it one that does not exist.
fn failure(prover: &mut Prover, store: &Store, call: &Step) -> Result<(), Halt> {
    let all = arguments_of(call).as_object().into_iter().flatten();
    let is_key =
        |value: &Value| value.get("$reply").is_some() || value.to_string().contains(&mark(0));
    let keys = Vec::from_iter(
        all.filter(|(name, value)| is_key(value) && !value.is_array() && !is_content(name)),
    );
    for (name, value) in keys.iter().filter(|_| keys.len() > 1).take(3) {
        let changed =
            |old: &str, new: &str| value.to_string().replace(old, new).parse::<Value>().ok();
        let absent = match value.get("$reply") {
            Some(_) => vec![json!(mark(ABSENT)), json!(999_999)],
            None => Vec::from_iter(changed(&mark(0), &mark(ABSENT))),
        };
        let mut failing = absent.into_iter().map(|it| with_argument(call, name, it));
        let failing = failing.find(|it| prover.knowledge().allows_after(&store.record.steps, it));
        let Some((steps, claim)) = failing.and_then(|it| unchanged_by(prover, store, it)) else {
            continue;
        };
        if prover.ask(steps.clone(), claim.clone())? == Some(false) {
            // It may record its failures. If it works with a second record, the missing one was the cause.
            let other = changed(&mark(0), &mark(10)).filter(|it| it != *value);
            let valid = with_argument(call, name, other.or(changed("\"made\"", "\"made1\"")));
            let played = prover.play(
                &store
                    .record
                    .and([store.record.sibling(1), valid.named("valid")]),
            )?;
            let is_certain = played.is_some_and(|it| it.is_true("valid.ok"));
            return prover.test(steps, claim.certain_if(is_certain)).map(drop);
        }
    }
    Ok(())
}

/// A second record with the key of the first.
fn duplicate(prover: &mut Prover, store: &Store) -> Result<(), Halt> {
    let (record, key) = (&store.record, &store.record.texts[0].place);
    let twin = key
        .get(record.call())
        .map(|value| key.with(&record.sibling(1), value.clone()));
    match twin.and_then(|twin| unchanged_by(prover, store, twin)) {
        Some((steps, claim)) if record.texts.len() > 1 => prover.test(steps, claim).map(drop),
        _ => Ok(()),
    }
}

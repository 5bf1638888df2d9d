//! A second user can neither see nor change what the first has made.

use serde_json::Value;

use super::changes::writers;
use super::prover::{Prover, mark, tool_of, with_argument};
use super::record::{NEW, Store};
use super::roles::is_content;
use crate::exec::Halt;
use crate::generate::claim::{Claim, new_session};
use crate::protocol::rules::USERS_KEPT_APART;

pub fn examine(prover: &mut Prover, store: &Store) -> Result<(), Halt> {
    if !prover.search.era().oracle.catalog.access.has_other_user {
        return Ok(());
    }
    let record = &store.record;
    for reader in &store.readers {
        let read = |name| record.read(prover.knowledge(), &reader.way, name);
        let Some((own, theirs)) = read("own").zip(read("theirs")) else {
            continue;
        };
        let text = &reader.shown[0].mark;
        let deed = "shows a user what another has made";
        let claim = Claim::new(
            &USERS_KEPT_APART,
            tool_of(&own),
            deed,
            format!("not shows(theirs, {text})"),
        )
        .given(format!("shows(own, {text})"))
        .may_fail("theirs")
        .evidence("'nothing of it'", format!("record(theirs, {text})"));
        prover.test(record.and([own, new_session(true), theirs]), claim)?;
    }
    let Some((before, after)) = store
        .read(prover, "before")
        .zip(store.read(prover, "after"))
    else {
        return Ok(());
    };
    // A server may keep its data only for as long as a session lasts.
    let played = prover.play(&record.and([before.clone(), new_session(false), after.clone()]))?;
    if !played.is_some_and(|it| it.is_true(&store.is_unchanged())) {
        return Ok(());
    }
    for mut call in writers(prover, store) {
        let known = prover.knowledge().of(tool_of(&call));
        let fields = store.readers[0].shown.iter().map(|text| &text.place.name);
        for name in fields.filter(|name| is_content(name)) {
            if known.is_some_and(|known| known.arguments().any(|it| it.0 == name)) {
                call = with_argument(&call, name, Value::from(mark(NEW)));
            }
        }
        let deed = "lets a user change or delete what another has made";
        let claim = Claim::new(
            &USERS_KEPT_APART,
            tool_of(&call),
            deed,
            store.is_unchanged(),
        )
        .given(format!("{} is not none", store.seen_by("before")))
        .may_fail("theirs")
        .may_fail("after")
        .evidence(store.seen_by("before"), "after.text");
        let steps = [
            before.clone(),
            new_session(true),
            call.named("theirs"),
            new_session(false),
            after.clone(),
        ];
        prover.test(record.and(steps), claim)?;
    }
    Ok(())
}

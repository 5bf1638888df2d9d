//! Tasks: what both designs share, and the history of each task in a transcript.

mod extension;
mod original;

use std::collections::BTreeMap;

use serde_json::Value;

use super::guessable::are_neighbours;
use super::review::{Breach, Review};
use crate::case::transcript::{Exchange, Received};
use crate::protocol::parts::TASK;
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Rule};
use crate::protocol::tasks::{is_final, task_in};

type Pair<'a> = (&'a Exchange, &'a Received);

/// The call that made a task, and each later request that named it.
struct History<'a> {
    created: Pair<'a>,
    later: Vec<Pair<'a>>,
}

fn task_of<'a>((_, reply): Pair<'a>) -> Option<&'a Value> {
    task_in(reply.result()?)
}

/// Valid requests with their replies. A blocking one counts too, which `Review::ordinary` leaves out if it fails.
fn answered<'a>(review: &Review<'a>) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    let revision = review.revision;
    review
        .transcript
        .answered()
        .filter(move |(exchange, reply)| {
            (exchange.tool().is_some() || exchange.method().starts_with("tasks/"))
                && exchange.binds_reply()
                && reply.message.is_object()
                && exchange.fits_its_method(revision)
        })
}

pub fn check(review: &mut Review) {
    if review.revision < Revision::Nov2025 {
        return;
    }
    let is_of_tasks = |(exchange, reply): &Pair| exchange.tool().is_none() || reply.is_interim();
    let mut histories: BTreeMap<&str, History> = BTreeMap::new();
    let mut last_id = None;
    for pair @ (exchange, _) in review
        .transcript
        .answered()
        .filter(is_of_tasks)
        .filter(|(exchange, _)| exchange.binds_reply())
    {
        if let Some(id) = task_of(pair)
            .and_then(|task| task["taskId"].as_str())
            .filter(|_| exchange.tool().is_some())
        {
            if let Some(before) = last_id.replace(id) {
                let is_guarded =
                    review.catalog.access.has_authorization && !review.revision.is_stateless();
                review.expect_of(
                    &rules::TASK_ISOLATED,
                    pair,
                    is_guarded || !are_neighbours(before, id),
                    || {
                        Breach::new("Task ids repeat or count up")
                            .line("the id before", before)
                            .needing_proof()
                    },
                );
            }
            histories.insert(
                id,
                History {
                    created: pair,
                    later: Vec::new(),
                },
            );
        } else if let Some(history) = exchange.params()["taskId"]
            .as_str()
            .and_then(|id| histories.get_mut(id))
        {
            history.later.push(pair);
        }
    }
    let histories: Vec<_> = histories.into_values().collect();
    if review.revision.is_stateless() {
        extension::check(review, &histories);
    } else {
        original::check(review, &histories);
    }
}

fn check_shape(review: &mut Review, rule: &'static Rule, pair: Pair, task: &Value) {
    let misfit = TASK
        .check(task, review.revision, rule)
        .misfits
        .into_iter()
        .next();
    review.expect_of(rule, pair, misfit.is_none(), || {
        let (path, problem) = misfit
            .map(|misfit| (misfit.path, misfit.problem))
            .unwrap_or_default();
        Breach::new(format!("In a task, {path} {problem}")).cause(path)
    });
}

fn check_end_is_final(review: &mut Review, rule: &'static Rule, history: &History) {
    let states = [history.created]
        .into_iter()
        .chain(history.later.iter().copied());
    let mut states = states
        .filter_map(|pair| Some((pair, &task_of(pair)?["status"])))
        .skip_while(|(_, status)| !is_final(status));
    let Some((_, ended)) = states.next() else {
        return;
    };
    review.pass(rule);
    // What a cancel answers has a rule of its own.
    for (pair, status) in states.filter(|((exchange, _), _)| exchange.method() == "tasks/get") {
        review.expect_of(rule, pair, status == ended, || {
            Breach::new(format!("A task goes from {ended} to {status}")).cause("status")
        });
    }
}

//! What is lawful, and refused by some client. It is a note unless the user has named that client.

mod results;
mod schemas;

pub use results::judge_size;
pub use schemas::{ListedBreach, breaches_in};

use super::review::{Breach, Review};
use crate::finding::Origin;
use crate::protocol::clients::{Restriction, restrictions};
use crate::protocol::rules::{self, Kind, Rule};
use crate::text::{self, counted};

const SHOWN_TOOLS: usize = 3;
const SHOWN_PLACES: usize = 24;

pub fn check(review: &mut Review) {
    results::check(review);
    let oracle = review.oracle;
    // The tools were listed before any case, so they are judged where a session is opened and no more.
    let exchanges = &review.transcript.exchanges;
    if exchanges.is_empty() || exchanges.iter().any(|sent| sent.step().is_some()) {
        return;
    }
    let of_results = results::RULES;
    let listed =
        rules::all().filter(|rule| rule.kind == Kind::Compat && !of_results.contains(rule));
    listed.for_each(|rule| review.pass(rule));
    for listed in oracle.listed_breaches.iter() {
        let tools = listed.tools();
        let names = tools
            .iter()
            .take(SHOWN_TOOLS)
            .map(|name| text::clip(name, 40));
        let mut title = format!("{}: {}", listed.words, Vec::from_iter(names).join(", "));
        if let more @ 1.. = tools.len().saturating_sub(SHOWN_TOOLS) {
            title += &format!(" and {}", counted(more, "more tool"));
        }
        let places = listed.places.iter().take(SHOWN_PLACES);
        let mut breach = places.fold(Breach::new(title), |breach, (tool, place)| {
            breach.line(
                "tool",
                text::clip(format!("{tool} {place}").trim_end(), 300),
            )
        });
        if listed.places.len() > SHOWN_PLACES {
            breach = breach.line("all tools", text::clip(&tools.join(", "), 2000));
        }
        let met: Vec<_> = listed.met.iter().map(|(one, _)| *one).collect();
        report_met(review, listed.rule, &met, breach);
    }
}

fn report(review: &mut Review, rule: &'static Rule, size: usize, breach: Breach) {
    report_met(
        review,
        rule,
        &Vec::from_iter(restrictions(rule, size)),
        breach,
    );
}

fn report_met(review: &mut Review, rule: &'static Rule, met: &[&Restriction], breach: Breach) {
    let breach = (met.iter()).fold(breach, |breach, one| breach.line("client", one));
    let is_refused = (met.iter()).any(|one| one.is_refusal_by(&review.oracle.clients));
    review.fail(rule, breach.origin(Origin::Own).note_if(!is_refused));
}

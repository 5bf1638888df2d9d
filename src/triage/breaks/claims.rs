//! What is claimed of the working tree, for each kind of break.

use serde_json::Value;

use crate::case::Step;
use crate::case::property::{Outline, PlayedStep, quoted};
use crate::generate::claim::Claim;
use crate::oracle::difference::{Difference, Differs, shown_path};
use crate::protocol::catalog::{Catalog, Listing};
use crate::protocol::rules::{self, Rule};
use crate::secrets::Redactor;
use crate::text::clip;

/// The name of a break's last step.
pub const CALL: &str = "call";
const LONGEST_REPLY: usize = 1000;
/// A server that lists its data as resources may lose thousands at once.
const MOST_GONE_RESOURCES: usize = 3;

/// The tool and the argument whose default has changed.
pub type ChangedDefault = (String, String);

/// `before` is the base's play of `step`. Nothing for a changed value with no default behind it.
pub fn of_difference(
    (difference, default): (&Difference, Option<&ChangedDefault>),
    (step, before): (&Step, &PlayedStep),
    redactor: &Redactor,
) -> Option<Claim> {
    let handler = &*difference.handler;
    let prompt = step.payload()?["name"]
        .as_str()
        .filter(|name| *name != handler);
    let claim = |rule: &'static Rule, deed: String, holds: String| {
        let subject = prompt.map(|name| format!("of {name} "));
        Claim::new(rule, handler, &(subject.unwrap_or_default() + &deed), holds)
    };
    let has_type =
        |path: &str, name: &str| format!("{} in types_at({CALL}, {})", quoted(name), quoted(path));
    let claim = match &difference.what {
        Differs::Refused(reason) => {
            let deed = format!("now refuses a call that the base served: {reason}");
            claim(&rules::STILL_SERVED, deed, format!("{CALL}.ok")).may_fail(CALL)
        }
        Differs::Lost(path) => {
            let deed = format!("no longer has {} in its reply", shown_path(path));
            claim(
                &rules::STILL_IN_REPLY,
                deed,
                format!("types_at({CALL}, {})", quoted(&**path)),
            )
        }
        Differs::Retyped { path, old, new } => {
            let deed = format!(
                "has changed the type of {} from {old} to {new}",
                shown_path(path)
            );
            // A null may be only another value.
            claim(&rules::STILL_IN_REPLY, deed, has_type(path, old)).certain_if(*new != "null")
        }
        Differs::Value(path) => {
            let (tool, argument) = default?;
            let deed = format!("has another default for {argument}");
            let values = format!("values_at({CALL}, {})", quoted(&**path));
            let expected = Value::from(Outline::of(before).values_at(path));
            // A value that has to be masked could never be equal again.
            let text = expected.to_string();
            (redactor.text(&text) == text).then_some(())?;
            let claim = Claim::new(
                &rules::STILL_SAME_DEFAULT,
                tool,
                &deed,
                format!("{values} == expected"),
            );
            let claim = claim.about(argument).with_value("expected", expected);
            if path.starts_with(crate::oracle::difference::REQUESTS) {
                return Some(claim.evidence("expected", values));
            }
            claim
        }
    };
    let text = clip(&redactor.text(&before.text), LONGEST_REPLY);
    let (reply, now) = match (text.parse::<Value>(), before.result.is_null()) {
        (Ok(json), false) => (
            json,
            format!("{CALL}.text if {CALL}.result is none else {CALL}.result"),
        ),
        _ => (text.into(), format!("{CALL}.text")),
    };
    Some(claim.with_value("base", reply).evidence("base", now))
}

/// For each item that only `old` lists, its name and the steps that look for it.
pub fn gone_items(old: &Catalog, new: &Catalog) -> Vec<(String, Vec<Step>)> {
    let names = |catalog: &Catalog| {
        [
            Vec::from_iter(catalog.tools.iter().map(|it| it.name.clone())),
            catalog.resources.clone(),
            catalog.templates.clone(),
            Vec::from_iter(catalog.prompts.iter().map(|it| it.name.clone())),
        ]
    };
    let mut all = Vec::new();
    for (listing, (before, now)) in Listing::ALL
        .into_iter()
        .zip(names(old).into_iter().zip(names(new)))
    {
        let (key, most) = match listing {
            Listing::RESOURCES => ("uri", MOST_GONE_RESOURCES),
            Listing::TEMPLATES => ("uriTemplate", usize::MAX),
            _ => ("name", usize::MAX),
        };
        let now = std::collections::HashSet::<_>::from_iter(now);
        for name in before.into_iter().filter(|it| !now.contains(it)).take(most) {
            let listed = format!(
                "({CALL}.result.{} | map(attribute='{key}') | list)",
                listing.items
            );
            let holds = format!("{CALL}.ok and {} in {listed}", quoted(&*name));
            let claim = match listing {
                Listing::TOOLS => Claim::new(&rules::STILL_LISTED, &name, "is gone", holds),
                _ => Claim::new(
                    &rules::STILL_LISTED,
                    listing.method,
                    &format!("no longer has {name}"),
                    holds,
                ),
            };
            let claim = (claim.may_fail(CALL)).evidence(
                quoted(format!("lists {name}")),
                format!("{listed} if {CALL}.ok else {CALL}.text"),
            );
            all.push((
                name,
                claim.after(vec![Step::list(listing.method).named(CALL)]),
            ));
        }
    }
    all
}

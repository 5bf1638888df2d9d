//! How two accounts of one item differ in its arguments and its description.

use super::item_mismatches::ItemMismatches;
use crate::protocol::rules;
use crate::qa::docs::Docs;
use crate::qa::inventory::{Item, ListedItem, Runtime};
use crate::report::checks::Mismatch;
use crate::text::clip;

/// Compares accounts that should be exact. Of several, one that agrees is taken for the one that runs.
pub fn of_copies(
    accounts: &[&Item],
    running: &ListedItem,
    inventory: &str,
    copies_description: bool,
    row: &mut ItemMismatches,
) {
    let actual = running.item.arguments.as_deref();
    let difference = |account: &&Item| {
        let (claimed, actual) = (account.arguments.as_deref()?, actual?);
        let lacking = |these: &[String], those: &[String]| {
            these
                .iter()
                .filter(|name| !those.contains(name))
                .cloned()
                .collect()
        };
        Some(Arguments {
            stale: lacking(claimed, actual),
            omitted: lacking(actual, claimed),
        })
        .filter(Arguments::differ)
    };
    let differences: Option<Vec<_>> = accounts.iter().map(difference).collect();
    if let Some((account, difference)) = accounts.first().zip(differences.iter().flatten().next()) {
        difference.report(account, inventory, row);
    }
    of_values(accounts, running, inventory, row);
    if copies_description
        && accounts
            .iter()
            .all(|account| has_same_description(account, &running.item) == Some(false))
        && let Some(account) = accounts.first()
    {
        report_description(account, running, inventory, row);
    }
}

/// Docs may describe nested members, share common arguments between tools, and say things their own way.
pub fn of_docs(
    entries: &[&Item],
    running: &ListedItem,
    docs: &Docs,
    runtime: &Runtime,
    row: &mut ItemMismatches,
) {
    let difference = |entry: &Item| {
        let (claimed, actual) = (entry.arguments.as_ref()?, running.item.arguments.as_ref()?);
        let stale: Vec<_> = claimed
            .iter()
            .filter(|name| !running.takes_word(name) && !is_filler(name))
            .cloned()
            .collect();
        let is_omitted =
            |name: &&String| !claimed.contains(name) && (!stale.is_empty() || !docs.has_word(name));
        Some(Arguments {
            omitted: actual.iter().filter(is_omitted).cloned().collect(),
            stale,
        })
        .filter(Arguments::differ)
    };
    if let Some((entry, difference)) = entries
        .iter()
        .find_map(|entry| Some((entry, difference(entry)?)))
    {
        difference.report(entry, "the docs", row);
    }
    of_values(entries, running, "the docs", row);
    if entries
        .iter()
        .all(|entry| has_same_description(entry, &running.item) == Some(false))
        && are_mostly_copied(docs.entries.iter().map(|entry| &entry.item), runtime, 0.74)
        && let Some(entry) = entries.first()
    {
        report_description(entry, running, "the docs", row).severity = None;
    }
}

fn of_values(accounts: &[&Item], running: &ListedItem, inventory: &str, row: &mut ItemMismatches) {
    let (mut lines, mut place) = (Vec::new(), None);
    for (account, stated) in accounts
        .iter()
        .flat_map(|it| it.values.iter().map(move |values| (it, values)))
    {
        let Some(actual) = running
            .item
            .values
            .iter()
            .find(|it| it.argument == stated.argument)
        else {
            continue;
        };
        let is_same = |one: &str, other: &str| {
            one.eq_ignore_ascii_case(other)
                || one.parse::<f64>().is_ok_and(|it| Ok(it) == other.parse())
        };
        let (name, before) = (&actual.argument, lines.len());
        if let Some((said, is)) = stated
            .default
            .as_ref()
            .zip(actual.default.as_ref())
            .filter(|it| !is_same(it.0, it.1))
        {
            lines.push(format!(
                "the default of {name} is {said} in {inventory}, and {is} in the running server"
            ));
        }
        let is_stale = |it: &&String| {
            !actual.choices.contains(it) && !running.takes_word(it) && !is_filler(it)
        };
        let stale = stated
            .choices
            .iter()
            .filter(is_stale)
            .filter(|_| !actual.choices.is_empty());
        lines.extend(
            stale.map(|it| {
                format!("{name} can be {it} in {inventory}, and not in the running server")
            }),
        );
        let omitted =
            (actual.choices.iter()).filter(|it| stated.are_all && !stated.choices.contains(it));
        lines.extend(
            omitted.map(|it| {
                format!("{name} can be {it} in the running server, and not in {inventory}")
            }),
        );
        if lines.len() > before {
            place = place.or(stated.place.as_ref()).or(account.place.as_ref());
        }
    }
    if !lines.is_empty() {
        let problem = format!("has other defaults or choices in {inventory}");
        row.add(
            &rules::PARITY_VALUES,
            inventory,
            &problem,
            clip(&lines.join("\n"), 1200),
            place,
        );
    }
}

/// What docs write where an argument's name would be, and that is none.
fn is_filler(word: &str) -> bool {
    let fillers = [
        "none", "null", "true", "false", "string", "str", "number", "int", "integer", "boolean",
        "bool", "object", "array", "ctx",
    ];
    fillers.contains(&word.to_lowercase().as_str())
}

/// Whether more than this share of the descriptions are the running ones, so that the rest were too.
pub fn are_mostly_copied<'a>(
    accounts: impl Iterator<Item = &'a Item>,
    runtime: &Runtime,
    share: f64,
) -> bool {
    let compared: Vec<_> = accounts
        .filter_map(|account| has_same_description(account, &runtime.find(account)?.item))
        .collect();
    compared.iter().filter(|is_same| **is_same).count() as f64 > compared.len() as f64 * share
}

/// Frameworks re-wrap a docstring, cut its `Args:` and add to it, so one may be the start of the other.
fn has_same_description(account: &Item, running: &Item) -> Option<bool> {
    let letters = |item: &Item| {
        let text: String = item
            .description
            .as_ref()?
            .chars()
            .filter(|letter| letter.is_alphanumeric())
            .collect();
        (!text.is_empty()).then(|| text.to_lowercase())
    };
    let (one, other) = (letters(account)?, letters(running)?);
    Some(one.starts_with(&other) || other.contains(&one))
}

fn report_description<'r>(
    account: &Item,
    running: &ListedItem,
    inventory: &str,
    row: &'r mut ItemMismatches,
) -> &'r mut Mismatch {
    let quote = |item: &Item| {
        clip(
            &item
                .description
                .iter()
                .flat_map(|text| text.split_whitespace())
                .collect::<Vec<_>>()
                .join(" "),
            300,
        )
    };
    let evidence = format!(
        "{inventory}: {}\nthe running server: {}",
        quote(account),
        quote(&running.item)
    );
    let problem = format!("has another description in {inventory}");
    row.add(
        &rules::PARITY_DESCRIPTIONS,
        inventory,
        &problem,
        evidence,
        account.place.as_ref(),
    )
}

struct Arguments {
    stale: Vec<String>,
    omitted: Vec<String>,
}

impl Arguments {
    fn differ(&self) -> bool {
        !self.stale.is_empty() || !self.omitted.is_empty()
    }

    fn report(&self, account: &Item, inventory: &str, row: &mut ItemMismatches) {
        let sides = [
            (inventory, &self.stale),
            ("the running server", &self.omitted),
        ];
        let lines = sides.iter().filter(|(_, names)| !names.is_empty());
        let lines: Vec<_> = lines
            .map(|(side, names)| format!("only in {side}: {}", clip(&names.join(", "), 300)))
            .collect();
        let problem = format!("has other arguments in {inventory}");
        row.add(
            &rules::PARITY_ARGUMENTS,
            inventory,
            &problem,
            lines.join("\n"),
            account.place.as_ref(),
        );
    }
}

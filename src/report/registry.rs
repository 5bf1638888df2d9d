//! The registry of rules: as a list, as one entry, or as the manual's page.

use anyhow::Context;

use super::terminal::say;
use crate::protocol::clients::{RESTRICTIONS, restrictions};
use crate::protocol::rules::{self, Rule};

pub fn show(id: &str) -> anyhow::Result<()> {
    match (rules::LEFT_OUT.iter().chain(rules::RETIRED)).find(|(left_out, _)| *left_out == id) {
        Some((_, reason)) => say(format_args!("{id} has no check of its own. {reason}")),
        None => explain(find(id)?),
    }
    Ok(())
}

fn find(id: &str) -> anyhow::Result<&'static Rule> {
    rules::all().find(|rule| rule.id == id).with_context(|| {
        let nearest = rules::all()
            .min_by_key(|rule| strsim::levenshtein(rule.id, id))
            .map_or("", |rule| rule.id);
        format!("there is no rule {id:?}; did you mean {nearest}? `shakedown rules` lists them all")
    })
}

fn explain(rule: &Rule) {
    say(format_args!("{}: {}", rule.id, rule.summary));
    say(format_args!("  level:     {}", rule.level));
    say(format_args!("  revisions: {}", rule.span));
    say(format_args!("  kind:      {}", rule.kind));
    say(format_args!("  impact:    {}", rule.impact));
    say(format_args!("  fix:       {}", rule.fix));
    restrictions(rule, usize::MAX).for_each(|one| say(format_args!("  client:    {one}")));
}

pub fn list() {
    for (topic, rules) in rules::TOPICS {
        say(topic);
        rules
            .iter()
            .for_each(|rule| say(format_args!("  {:<32} {}", rule.id, rule.summary)));
    }
    let left_out: Vec<_> = rules::LEFT_OUT.iter().map(|(id, _)| *id).collect();
    say(format_args!(
        "Left out (name one for the reason): {}",
        left_out.join(", ")
    ));
}

pub fn page() {
    say("# Rules\n");
    say("Everything that Shakedown checks. `shakedown rules ID` adds a rule's impact and fix, and");
    say("[findings.md](findings.md) says how a level becomes a severity.");
    say("This page is the output of `shakedown rules --markdown`.");
    for (topic, rules) in rules::TOPICS {
        say(format_args!(
            "\n## {topic}\n\n| Rule | Level | Revisions | What should hold |\n| --- | --- | --- | --- |"
        ));
        for rule in *rules {
            say(format_args!(
                "| `{}` | {} | {} | {} |",
                rule.id,
                rule.level,
                rule.span,
                rule.summary.replace("_meta", "`_meta`")
            ));
        }
    }
    say(
        "\n## Which client refuses what\n\n| Rule | Client | Effect | Source |\n| --- | --- | --- | --- |",
    );
    for one in RESTRICTIONS {
        let (id, who, effect) = (one.rule.id, one.who(), one.effect);
        say(format_args!(
            "| `{id}` | {who} | {effect} | [{}]({}) |",
            one.date, one.source
        ));
    }
    say("\n## Left out\n\n| Rule | Why it has no check of its own |\n| --- | --- |");
    for (id, reason) in rules::LEFT_OUT.iter().chain(rules::RETIRED) {
        say(format_args!("| `{id}` | {reason} |"));
    }
}

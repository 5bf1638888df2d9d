//! What a comparison with a base has to show besides its findings. Its texts have been masked.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::feedback::CoverageSummary;
use crate::protocol::catalog::{Catalog, Tool};
use crate::secrets::Redactor;
use crate::source::CodeChange;
use crate::text::clip;

const MOST_CHANGES: usize = 500;
const LONGEST_VALUE: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub base: String,
    /// For each tool of both versions, how many calls that the base served were compared.
    pub calls: BTreeMap<String, u64>,
    /// They fail no job.
    pub changes: Vec<ListedChange>,
    /// The tools that most of the budget went to.
    pub focus: BTreeSet<String>,
    /// By file, the changed lines of code that no call ran. Nothing if no probe counts lines.
    pub unreached: Option<BTreeMap<String, BTreeSet<u64>>>,
    /// The changed files that the server never loaded.
    pub unloaded: BTreeSet<String>,
    /// The tools of the differences that there was no time to prove or rule out.
    pub unsettled: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedChange {
    /// A tool or a method.
    pub subject: String,
    /// Such as `description`, or `total in its reply`.
    pub part: String,
    pub before: String,
    pub now: String,
    /// The step that shows it, for a changed reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

impl ListedChange {
    pub fn new(subject: &str, part: &str, values: [&Value; 2], redactor: &Redactor) -> Self {
        let [before, now] = values.map(|value| match value {
            Value::Null => "(none)".into(),
            _ => clip(&redactor.text(&value.to_string()), LONGEST_VALUE),
        });
        Self {
            subject: redactor.text(subject),
            part: redactor.text(&clip(part, LONGEST_VALUE)),
            before,
            now,
            call: None,
        }
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        (&self.subject, &self.part) == (&other.subject, &other.part)
    }
}

impl Comparison {
    pub fn add_change(&mut self, change: ListedChange) {
        if self.changes.len() < MOST_CHANGES
            && !self.changes.iter().any(|it| it.is_about_the_same(&change))
        {
            self.changes.push(change);
        }
    }

    /// Lists what clients and models act on, and gives the focus to the tools that are declared otherwise.
    pub fn note_lists(
        &mut self,
        [old, new]: [&Catalog; 2],
        change: &CodeChange,
        redactor: &Redactor,
    ) {
        let mut list = |subject: &str, part: &str, values: [&Value; 2]| {
            if values[0] != values[1] {
                self.add_change(ListedChange::new(subject, part, values, redactor));
            }
        };
        let instructions = [old, new].map(|it| Value::from(&*it.instructions));
        list("the server", "instructions", instructions.each_ref());
        for Tool { name, listing: now } in &new.tools {
            let Some(before) = old
                .tools
                .iter()
                .find(|it| it.name == *name)
                .map(|it| &it.listing)
            else {
                change.note_redeclared(name);
                list(
                    name,
                    "new tool",
                    [&Value::Null, now.get("description").unwrap_or(&"".into())],
                );
                continue;
            };
            for hint in [
                "readOnlyHint",
                "destructiveHint",
                "idempotentHint",
                "openWorldHint",
            ] {
                list(name, hint, [before, now].map(|it| &it["annotations"][hint]));
            }
            list(
                name,
                "description",
                [before, now].map(|it| &it["description"]),
            );
            let arguments = [before, now].map(|it| &it["inputSchema"]["properties"]);
            let names = arguments[0]
                .as_object()
                .into_iter()
                .flat_map(|it| it.keys());
            for argument in names {
                if arguments[1].get(argument).is_none() {
                    list(
                        name,
                        &format!("argument {argument}"),
                        [&arguments[0][argument], &Value::Null],
                    );
                    continue;
                }
                for part in ["description", "default"] {
                    list(
                        name,
                        &format!("{part} of {argument}"),
                        arguments.map(|it| &it[argument][part]),
                    );
                }
            }
            if ["inputSchema", "outputSchema"]
                .iter()
                .any(|it| before[it] != now[it])
            {
                change.note_redeclared(name);
            }
        }
    }

    pub fn note_reach(
        &mut self,
        change: &CodeChange,
        covered: Option<&CoverageSummary>,
        redactor: &Redactor,
    ) {
        self.focus = change.tools().iter().map(|it| redactor.text(it)).collect();
        let files = Vec::from_iter(covered.iter().flat_map(|it| &it.files));
        if files.iter().all(|file| file.lines.is_empty()) {
            return;
        }
        let (here, mut unreached) = (
            std::env::current_dir().unwrap_or_default(),
            BTreeMap::<_, BTreeSet<_>>::new(),
        );
        self.unloaded.clear();
        for hunk in change.hunks.iter() {
            let own = files.iter().find(|file| file.path == hunk.file);
            let path = std::path::Path::new(&hunk.file);
            let name = redactor.text(&path.strip_prefix(&here).unwrap_or(path).to_string_lossy());
            self.unloaded.extend(own.is_none().then(|| name.clone()));
            for line in hunk.lines.clone() {
                if own.and_then(|file| file.lines.get(&line)) == Some(&false) {
                    unreached.entry(name.clone()).or_default().insert(line);
                }
            }
        }
        self.unreached = Some(unreached);
    }

    /// Takes in that of another shard, or of an earlier start.
    pub fn merge(&mut self, other: &Self) {
        for (tool, count) in &other.calls {
            let known = self.calls.entry(tool.clone()).or_default();
            *known = known.saturating_add(*count);
        }
        (other.changes.iter()).for_each(|change| self.add_change(change.clone()));
        self.focus.extend(other.focus.iter().cloned());
        self.unsettled.extend(other.unsettled.iter().cloned());
        if let Some((ours, theirs)) = self.unreached.as_mut().zip(other.unreached.as_ref()) {
            ours.retain(|file, lines| {
                lines.retain(|line| theirs.get(file).is_some_and(|it| it.contains(line)));
                !lines.is_empty()
            });
            self.unloaded.retain(|file| other.unloaded.contains(file));
        }
    }

    /// The tools with no call that could be compared.
    pub fn uncompared(&self) -> Vec<String> {
        let idle = self.calls.iter().filter(|(_, count)| **count == 0);
        idle.map(|(tool, _)| tool.clone()).collect()
    }
}

//! Calls of one tool: valid arguments, near misses, and what only the wire can express.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::Callable;
use super::choices::Choose;
use crate::case::{CANARY_VARIABLE, Case, Step, shorthand};
use crate::protocol::catalog::Catalog;
use crate::protocol::revision::Revision;

const NEAR_MISS_PERCENT: u8 = 25;
/// Arguments past this many get no shorthands, which are costly to send.
const LONGEST_SHORT_LIST: usize = 32;
const MOST_WIRE_ARGUMENTS: usize = 4;

pub struct ToolCalls {
    revision: Revision,
    tool: Callable,

    announces_changes: bool,
    is_list_short: bool,
}

impl ToolCalls {
    pub fn new(catalog: &Catalog, tool: Callable) -> Self {
        let announces_changes = catalog.declares_flag("tools", "listChanged");
        Self {
            revision: catalog.revision,
            tool,
            announces_changes,
            is_list_short: catalog.tools.len() <= LONGEST_SHORT_LIST,
        }
    }

    pub fn tool(&self) -> &Callable {
        &self.tool
    }

    fn case(&self, arguments: Value) -> Case {
        Case::new(self.revision, [self.tool.call(arguments)])
    }

    /// Plausible calls with one argument replaced by what no schema suggests.
    fn wire_corners(&self, plausible: &Value) -> Vec<Step> {
        let mut steps = Vec::new();
        let arguments = plausible
            .as_object()
            .filter(|_| shorthand::is_plain(plausible));
        for (name, value) in arguments.into_iter().flatten().take(MOST_WIRE_ARGUMENTS) {
            let corners = match value {
                Value::String(_) => vec![
                    // A tool that looks variables up, or expands them, gives the canary away.
                    json!(CANARY_VARIABLE),
                    json!(format!("${{{CANARY_VARIABLE}}}")),
                    shorthand::verbatim(r#""\ud800""#),
                    shorthand::repeat("a", (64 << 10) + 1),
                    shorthand::repeat("a", (1 << 20) + 1),
                ],
                Value::Number(_) => ["18446744073709551616", "-9223372036854775809", "1e999"]
                    .map(shorthand::verbatim)
                    .into(),
                Value::Array(items) => {
                    let many = items
                        .first()
                        .filter(|item| !item.is_string())
                        .map(|item| shorthand::repeat(item.clone(), 2000));
                    many.into_iter()
                        .chain([shorthand::nest(false, 2000)])
                        .collect()
                }
                Value::Object(_) => vec![shorthand::nest(true, 2000)],
                _ => Vec::new(),
            };
            // Models often send a value as its JSON text.
            let quoted = (!value.is_string()).then(|| json!(value.to_string()));
            for corner in quoted.into_iter().chain(corners) {
                let mut arguments = plausible.clone();
                arguments[name] = corner;
                steps.push(Step::call(&self.tool.name, arguments));
            }
        }
        steps
    }

    /// The user's examples, and the other calls that are likeliest to succeed.
    pub fn working_calls(&self) -> Vec<Case> {
        let plausible = self.tool.arguments.plausible().into_iter();
        // First, while the call still changes something.
        let first = self.between_lists().filter(|_| self.is_list_due_first());
        let calls = plausible.map(|arguments| self.case(arguments));
        first.into_iter().chain(calls).collect()
    }

    /// A long list takes the time of many calls, so there only a tool for tools is put between two at once.
    fn is_list_due_first(&self) -> bool {
        self.is_list_short || self.tool.name.to_lowercase().contains("tool")
    }

    fn between_lists(&self) -> Option<Case> {
        let list = Step::request("tools/list", None);
        let steps = [list.clone(), self.tool.plausible_call(), list];
        (self.announces_changes && !self.tool.is_read_only).then(|| Case::new(self.revision, steps))
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let generator = &self.tool.arguments;
        let plausible = generator.plausible();
        let corners = plausible
            .first()
            .map(|best| self.wire_corners(best))
            .unwrap_or_default();
        let mut cases = Vec::new();
        // Two valid values to each near miss, so that a short run gets the best of both.
        let (mut valid, mut invalid) = (
            generator.boundaries().into_iter(),
            generator.near_misses().into_iter(),
        );
        while valid.len() + invalid.len() > 0 {
            let round = valid
                .by_ref()
                .take(2)
                .chain(invalid.next().map(|miss| miss.value));
            cases.extend(round.map(|arguments| self.case(arguments)));
        }
        let without_arguments = Step::request("tools/call", json!({"name": self.tool.name}));
        cases.extend(
            [without_arguments]
                .into_iter()
                .chain(corners)
                .map(|step| Case::new(self.revision, [step])),
        );
        cases.extend(self.between_lists().filter(|_| !self.is_list_due_first()));
        cases
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let generator = &self.tool.arguments;
        let near_miss = u
            .percent(NEAR_MISS_PERCENT)
            .then(|| generator.near_miss(u))
            .flatten();
        self.case(near_miss.map_or_else(|| generator.valid(u), |miss| miss.value))
    }

    pub fn mutate(&self, succeeded: &Case, u: &mut Unstructured) -> Case {
        let generator = &self.tool.arguments;
        let arguments = succeeded
            .steps
            .first()
            .and_then(Step::tool_call)
            .map(|(_, arguments)| arguments);
        match arguments.filter(|arguments| {
            shorthand::is_plain(arguments) && generator.schema().is_valid(arguments)
        }) {
            Some(arguments) => self.case(generator.mutate(arguments, u)),
            None => self.random(u),
        }
    }
}

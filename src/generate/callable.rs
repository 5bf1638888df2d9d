//! A tool that may be called, and its likeliest calls.

use std::sync::Arc;

use serde_json::Value;

use super::value::Generator;
use crate::case::Step;

/// A tool that may be called, with the generator of its arguments.
#[derive(Clone)]
pub struct Callable {
    pub name: String,
    pub is_read_only: bool,
    /// It can be called only as a task of 2025-11-25.
    pub needs_task: bool,
    pub arguments: Arc<Generator>,
}

impl Callable {
    /// The call that is most likely to succeed.
    pub(super) fn plausible_call(&self) -> Step {
        let best = self.arguments.plausible().into_iter().next();
        self.call(best.unwrap_or_else(|| self.arguments.simplest()))
    }

    pub fn call(&self, arguments: Value) -> Step {
        let call = Step::call(&self.name, crate::case::shorthand::literal(arguments));
        as_task(call, self.needs_task.then(|| serde_json::json!({})))
    }

    /// The likely call with the most arguments.
    pub(super) fn fullest_call(&self) -> Step {
        let likely = self.arguments.plausible().into_iter().rev();
        let fullest =
            likely.max_by_key(|arguments| arguments.as_object().map(serde_json::Map::len));
        self.call(fullest.unwrap_or_else(|| self.arguments.simplest()))
    }
}

pub fn as_task(mut call: Step, task: Option<Value>) -> Step {
    if let Some(params) = call.payload_mut().and_then(Value::as_object_mut) {
        match task {
            Some(task) => params.insert("task".into(), task),
            None => params.shift_remove("task"),
        };
    }
    call
}

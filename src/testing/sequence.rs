//! A property over several calls, as a test states it.

use serde_json::Value;

use crate::case::property::{PropertyDefinition, StepDefinition};

/// Calls in a row, and an expression that must hold of them. It is a `[[property]]` of `shakedown.toml`.
///
/// ```no_run
/// use shakedown::{Harness, Sequence};
///
/// let discount = Sequence::new("a discount never raises the total")
///     .call("open_cart", "before")
///     .call("discount", "after")
///     .from("cart", "before.result.id")
///     .holds("after.result.total <= before.result.total");
/// Harness::command(["python", "shop.py"]).sequence(discount).check();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a sequence does nothing until it is given to a harness"]
pub struct Sequence {
    definition: PropertyDefinition,
    /// Whether something was said of a call before there was one.
    is_out_of_order: bool,
}

impl Sequence {
    /// The name is what a failure is called.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            definition: PropertyDefinition {
                name: name.into(),
                ..PropertyDefinition::default()
            },
            is_out_of_order: false,
        }
    }

    /// Adds a call of `tool` with generated arguments, which expressions know as `name`.
    pub fn call(mut self, tool: impl Into<String>, name: impl Into<String>) -> Self {
        self.definition.steps.push(StepDefinition {
            call: tool.into(),
            name: Some(name.into()),
            ..StepDefinition::default()
        });
        self
    }

    /// Fixes an argument of the last call.
    pub fn with(self, argument: impl Into<String>, value: impl Into<Value>) -> Self {
        self.change_last(|step| drop(step.with.insert(argument.into(), value.into())))
    }

    /// Computes an argument of the last call from those before it.
    pub fn from(self, argument: impl Into<String>, expression: impl Into<String>) -> Self {
        self.change_last(|step| drop(step.from.insert(argument.into(), expression.into())))
    }

    /// Has a case count even if the last call is refused.
    pub fn may_fail(self) -> Self {
        self.change_last(|step| step.may_fail = true)
    }

    /// The expression that must be true.
    pub fn holds(mut self, expression: impl Into<String>) -> Self {
        self.definition.holds = expression.into();
        self
    }

    fn change_last(mut self, change: impl FnOnce(&mut StepDefinition)) -> Self {
        self.is_out_of_order |= self.definition.steps.last_mut().map(change).is_none();
        self
    }

    pub(super) fn checked(all: Vec<Self>) -> Result<Vec<PropertyDefinition>, String> {
        let mut checked = Vec::new();
        for one in all {
            if one.is_out_of_order {
                let name = one.definition.name;
                return Err(format!(
                    "property {name:?}: `with`, `from` and `may_fail` come after a `call`"
                ));
            }
            one.definition.check(&checked)?;
            checked.push(one.definition);
        }
        Ok(checked)
    }
}

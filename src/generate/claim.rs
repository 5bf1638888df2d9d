//! Builds the case of an inferred property.

use crate::case::property::{Expectation, Inference, Proof};
use crate::case::{Action, Step};
use crate::protocol::rules::{self, Rule};

/// What is claimed of one tool.
#[derive(Clone)]
pub struct Claim(pub Expectation);

impl Claim {
    /// `deed` is what the tool does if the claim is false.
    pub fn new(rule: &'static Rule, tool: &str, deed: &str, holds: impl Into<String>) -> Self {
        let who = if tool.contains('/') { "" } else { "Tool " };
        let inference = Inference {
            tool: tool.into(),
            title: format!("{who}{tool} {deed}"),
            ..Inference::default()
        };
        Self(Expectation {
            property: rule.id.into(),
            inferred: Some(inference),
            holds: holds.into(),
            ..Expectation::default()
        })
    }

    fn changed(mut self, change: impl FnOnce(&mut Inference)) -> Self {
        self.0.inferred.iter_mut().next().map(change);
        self
    }

    pub fn given(mut self, condition: impl Into<String>) -> Self {
        self.0.given = Some(condition.into());
        self
    }

    pub fn with_value(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.0.values.insert(name.into(), value.into());
        self
    }

    pub fn may_fail(mut self, step: &str) -> Self {
        self.0.may_fail.push(step.into());
        self
    }

    pub fn evidence(self, expected: impl Into<String>, got: impl Into<String>) -> Self {
        self.changed(|it| (it.expected, it.got) = (expected.into(), got.into()))
    }

    pub fn about(self, argument: &str) -> Self {
        self.changed(|it| it.argument = Some(argument.into()))
    }

    pub fn proof(self, proof: Proof) -> Self {
        self.changed(|it| it.proof = proof)
    }

    pub fn certain_if(self, is_certain: bool) -> Self {
        self.proof(if is_certain {
            Proof::Certain
        } else {
            Proof::Suspicion
        })
    }

    /// `steps`, each with a name, and then the claim.
    pub fn after(mut self, mut steps: Vec<Step>) -> Vec<Step> {
        for (step, number) in steps.iter_mut().zip(1..) {
            let name = step.name.get_or_insert_with(|| format!("step{number}"));
            self.0.steps.push(name.clone());
        }
        steps.push(Action::Expect(self.0.into()).into());
        steps
    }
}

/// Goes on in a new session, of the second user or of the first.
pub fn new_session(is_other: bool) -> Step {
    let name = if is_other { "other_user" } else { "first_user" };
    let step = Step::from(Action::Reconnect).named(name);
    step.delivered(|how| how.as_other_user = is_other)
}

/// `own` makes a task and gets it as `own`. `ask` makes a request about that task.
pub fn tasks_of_other_user(own: &[Step], ask: impl Fn(&'static str) -> Step) -> Vec<Vec<Step>> {
    let tries = [
        (
            ask("tasks/get"),
            "shows a user the task of another",
            "not theirs.ok",
        ),
        (
            ask("tasks/cancel"),
            "lets a user cancel the task of another",
            "not theirs.ok",
        ),
        (
            Step::request("tasks/list", None),
            "shows a user the task of another",
            "not shows(theirs, own.result.taskId)",
        ),
    ];
    let script = |(step, deed, holds): (Step, &str, &str)| {
        let claim = Claim::new(
            &rules::USERS_KEPT_APART,
            step.method().unwrap_or_default(),
            deed,
            holds,
        );
        let claim = claim.may_fail("task").may_fail("theirs");
        let steps = [own, &[new_session(true), step.named("theirs")]].concat();
        claim
            .evidence("'nothing of the task'", "theirs.result")
            .after(steps)
    };
    tries.map(script).into()
}

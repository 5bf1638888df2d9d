//! Plays a case step by step, and looks at the write layer around each call that promises not to write.

use serde_json::Value;

use super::runner::{Check, Profile, Rigour, Runner};
use super::trial::Trial;
use crate::case::effects::{Write, WriteKind};
use crate::case::shorthand::{self, Bindings};
use crate::case::{Action, Case, Step};
use crate::exec::Halt;
use crate::finding::Violation;
use crate::generate::value::names_real_host;
use crate::oracle::writes::{Audit, Promise, is_housekeeping};
use crate::protocol::rules;
use crate::server::layer::LayerSnapshot;
use std::path::PathBuf;

/// Time for a write that an earlier call left running to land.
const SETTLING: Action = Action::Pause { milliseconds: 30.0 };

/// The replies to the named steps so far.
struct Replies(Vec<(String, Value)>);

impl Bindings for Replies {
    fn reply(&self, step: &str) -> Option<&Value> {
        self.0
            .iter()
            .rfind(|(name, _)| name == step)
            .map(|(_, reply)| reply)
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }

    fn admits(&self, found: &Value) -> bool {
        !names_real_host(&found.to_string())
    }
}

pub struct Writes {
    /// The folders that the server was started with.
    pub tops: Vec<PathBuf>,
}

impl Writes {
    fn snapshot(&self, trial: &Trial) -> LayerSnapshot {
        let take = |view| LayerSnapshot::take(view, &|path| is_housekeeping(path, &self.tops));
        trial
            .execution
            .process
            .view
            .as_deref()
            .map(take)
            .unwrap_or_default()
    }

    /// Plays `case` after `last`, and gives what it wrote. Nothing if the server did not last.
    fn watch(
        &self,
        runner: &mut Runner,
        last: &Trial,
        case: &Case,
    ) -> Result<(Trial, Vec<Write>), Halt> {
        let before = self.snapshot(last);
        let trial = runner.again(case)?;
        let writes = trial
            .has_kept_its_process()
            .then(|| before.writes_until(&self.snapshot(&trial)));
        Ok((trial, writes.unwrap_or_default()))
    }
}

impl Check for Writes {
    fn profile(&self) -> Profile {
        Profile {
            suits_forks: false,
            needs_sandbox: true,
            ..Profile::EXPERIMENT
        }
    }

    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let alone = |steps: Vec<Step>| Case::new(case.revision, steps);
        let control = alone(vec![
            Step::request(case.revision.cheapest_method(), None),
            SETTLING.into(),
        ]);
        let mut trial = runner.fresh(&alone(Vec::new()))?;
        let (mut replies, mut notes, mut is_settled) = (Replies(Vec::new()), Vec::new(), false);
        for (index, step) in case.steps.iter().enumerate() {
            let mut single = alone(vec![step.clone()]);
            for payload in single.flat_steps_mut().filter_map(Step::payload_mut) {
                shorthand::bind(payload, &mut |shorthand| {
                    shorthand::referred_to(shorthand, &replies)
                });
            }
            let promise = step
                .tool_call()
                .and_then(|(tool, _)| Promise::of(&runner.era.oracle, tool));
            if promise.is_some() && runner.rigour == Rigour::Full && !is_settled {
                runner.again(&control)?;
            }
            is_settled = promise == Some(Promise::ReadOnly);
            let writes;
            (trial, writes) = match promise {
                Some(_) => self.watch(runner, &trial, &single)?,
                None => (runner.again(&single)?, Vec::new()),
            };
            let reply = trial
                .execution
                .transcript
                .answered()
                .find(|(sent, _)| sent.step().is_some());
            replies.0.extend(
                step.name
                    .clone()
                    .zip(reply.map(|(_, reply)| reply.message.clone())),
            );
            let has_written = writes
                .iter()
                .any(|write| write.kind != WriteKind::Rewritten);
            if let Some(promise) = promise {
                let mut audit = Audit {
                    promise,
                    by_call: vec![writes],
                    by_control: Vec::new(),
                };
                if has_written {
                    audit.by_call.push(self.watch(runner, &trial, &single)?.1);
                    audit.by_call.push(self.watch(runner, &trial, &single)?.1);
                }
                if audit.breach().is_some() {
                    audit.by_control = self.watch(runner, &trial, &control)?.1;
                }
                let judgement = audit.judge(&runner.era.oracle, &trial.execution.transcript);
                trial.judgement.put_first(judgement);
            }
            let violations = &mut trial.judgement.violations;
            violations
                .iter_mut()
                .for_each(|violation| violation.step = Some(index));
            let is_ours =
                |violation: &&Violation| *violation.rule == rules::TOOL_ANNOTATIONS_ARE_HINTS;
            if violations
                .iter()
                .filter(is_ours)
                .any(|violation| violation.severity.is_some())
                || !trial.execution.process.is_alive
            {
                break;
            }
            notes.extend(violations.iter().filter(is_ours).cloned());
        }
        trial.judgement.violations.extend(notes);
        Ok(trial)
    }
}

//! What confirming and shrinking one fault have in common: its check, and the time that it gets.

use std::time::{Duration, Instant};

use super::{identity, past};
use crate::case::Case;
use crate::check::{self, Check, Era, Rigour, Runner, SlowCall, Trial};
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::{AffectedTools, Finding, Reproduced, Violation, dialogue};
use crate::protocol::rules::{self, Severity};
use crate::session::Timing;
use crate::settings::Settings;

/// While a case is being cut down, no reply gets less time than this.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(200);
/// A low finding fails no run, so it is not worth more.
const TIME_FOR_LOW: Duration = Duration::from_secs(4);

pub struct Investigation<'a> {
    pub executor: &'a mut dyn Executor,
    pub settings: &'a Settings,
    pub era: &'a Era,
    pub check: Box<dyn Check>,
    /// Shorter waits for the tries along the way. The final plays always get the user's.
    pub hurried: Timing,
    pub allowance: Duration,
    /// After this it starts no further try that it can do without.
    pub deadline: Instant,
    /// Any try is given up then.
    pub until: Option<Instant>,
    /// Whether the case of the sighting did not fail again at once.
    pub is_flaky: bool,
    /// Whether the last shrinking ended for want of time.
    pub has_run_out: bool,
    /// A call that seemed hung, and was answered in the end.
    pub slow_call: Option<SlowCall>,
    /// Whether a hang has lasted for the longest wait that it gets.
    pub has_waited_out: bool,
    /// Whether a server that we cannot restart has stayed dead.
    pub is_server_gone: bool,
}

impl<'a> Investigation<'a> {
    /// `usual_latency` is the longest that this server takes to answer, as far as is known.
    pub fn new(
        executor: &'a mut dyn Executor,
        settings: &'a Settings,
        era: &'a Era,
        violation: &Violation,
        usual_latency: Duration,
    ) -> Self {
        // What is sent must not hang on a measurement where a seed is to repeat it.
        let usual_latency = if settings.has_modelled_clock() {
            Duration::ZERO
        } else {
            usual_latency
        };
        let reply = (usual_latency * 4)
            .max(SHORTEST_TIMEOUT)
            .min(settings.timing.reply);
        let allowance = match violation.severity > Some(Severity::Low) {
            true => settings.shrink_time,
            false => settings.shrink_time.min(TIME_FOR_LOW),
        };
        Self {
            deadline: executor.now() + allowance,
            check: check::showing(violation.symptom(), settings),
            hurried: Timing {
                reply,
                patience: reply,
                ..settings.timing
            },
            executor,
            settings,
            era,
            allowance,
            until: None,
            is_flaky: false,
            has_run_out: false,
            slow_call: None,
            has_waited_out: false,
            is_server_gone: false,
        }
    }

    /// Once the search is over, all findings shrink within one stretch of time, but for a little that each is sure of.
    pub fn share_time_after(&mut self, search_ends: Option<Instant>) {
        let Some((end, budget)) = search_ends.zip(self.settings.budget.time) else {
            return;
        };
        let now = self.executor.now();
        let shared = self.settings.shrink_time.max(budget / 2) / 2;
        let left = (end + shared).saturating_duration_since(now);
        self.allowance = self.allowance.min(left.max(self.settings.shrink_time / 5));
        self.deadline = self.deadline.min(now + self.allowance);
    }

    pub fn is_late(&self) -> bool {
        self.executor.now() > self.deadline
    }

    /// The whole check, on real starts with no probes.
    pub fn test(&mut self, case: &Case, timing: Timing) -> Result<Trial, Halt> {
        self.try_out(case, timing, Placement::Fresh(Start::Plain), Rigour::Full)
    }

    pub fn try_out(
        &mut self,
        case: &Case,
        timing: Timing,
        placement: Placement,
        rigour: Rigour,
    ) -> Result<Trial, Halt> {
        let runner = Runner::new(self.executor, self.era, timing);
        self.check.run(
            &mut Runner {
                placement,
                rigour,
                until: self.until,
                ..runner
            },
            case,
        )
    }

    /// Gives `finding` its id, and what its file needs.
    pub fn identify(&self, finding: &mut Finding) {
        identity::name(finding, self.era, &self.settings.redactor());
        // The call during which the server ended may have been of another tool than the cause.
        if finding.violation.is_fatal() {
            finding.tools = AffectedTools::default();
        }
        finding.tools.add(&finding.violation);
        finding.is_partly_shrunk = self.has_run_out;
        finding.schemas = past::schemas_of(&finding.case, &self.era.oracle.catalog);
        let limit = self.era.oracle.frame_limit;
        finding.frame_limit = limit.filter(|_| *finding.violation.rule == rules::FRAME_LIMIT_KEPT);
    }
}

/// The finding of a trial in which `case` has just shown `violation`.
pub fn seen_once(trial: &Trial, violation: &Violation, case: Case) -> Finding {
    Finding {
        dialogue: dialogue::of(trial.transcript()),
        ..Finding::new(violation.clone(), case, Reproduced { times: 1, of: 1 })
    }
}

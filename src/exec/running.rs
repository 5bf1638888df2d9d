//! What is kept with a process from case to case: its history, its canaries and what its probes tell.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::executor::{Execution, ProcessState};
use crate::case::shorthand::{self, Canary, Shorthand};
use crate::case::transcript::Transcript;
use crate::case::{Action, Case, Step, samples};
use crate::secrets::{LearnedSecrets, ProcessSecrets};
use crate::server::canaries::Canaries;
use crate::server::{EventLog, Folders, Target};
use crate::text;

const MOST_ABANDONED: usize = 64;
const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub struct Running {
    pub state: ProcessState,
    canaries: Option<Canaries>,
    secrets: ProcessSecrets,
    /// Set as the process starts.
    pub events: Rc<RefCell<Option<Arc<EventLog>>>>,
    pub trace: Option<&'static str>,
    /// On the clock of costs.
    pub born: Duration,
}

impl Running {
    pub fn new(number: u64, born: Duration) -> Self {
        let mut running = Self {
            born,
            ..Self::default()
        };
        running.state.number = number;
        running
    }

    /// `case` with its folders, samples and canaries in place.
    pub fn bind(&mut self, case: &Arc<Case>, target: &Target, folders: &Folders) -> Arc<Case> {
        if !case.holds(&|one| {
            matches!(
                one,
                Shorthand::Canary(_) | Shorthand::Root(_) | Shorthand::Sample(_)
            )
        }) {
            return case.clone();
        }
        let mut bound = Case::clone(case);
        for payload in bound.flat_steps_mut().filter_map(Step::payload_mut) {
            shorthand::bind(payload, &mut |shorthand| match shorthand {
                Shorthand::Root(index) => Some(folders.root(*index).to_string_lossy().into()),
                Shorthand::Sample(extension) => {
                    let name = samples::file_name(extension);
                    let view = self.state.view.as_ref()?;
                    for folder in folders.tops() {
                        view.put_file(&folder.join(&name), &samples::content(extension)?);
                    }
                    Some(name.into())
                }
                Shorthand::Canary(canary) => {
                    let (view, environment) = self.state.view.as_ref().zip(target.environment())?;
                    let new = || Canaries::new(view.clone(), environment.canary_content());
                    let canaries = self.canaries.get_or_insert_with(new);
                    Some(canaries.lay(*canary, &folders.served).into())
                }
                _ => None,
            });
        }
        if case.holds(&|shorthand| *shorthand == Shorthand::Canary(Canary::Listener)) {
            // A caller may be waiting at the listener when the reply comes.
            bound.steps.push(Action::Pause { milliseconds: 1.0 }.into());
        }
        bound.into()
    }

    /// Adds to a transcript what was seen of the process meanwhile.
    pub fn observe(
        &mut self,
        case: Arc<Case>,
        mut transcript: Transcript,
        learned: &LearnedSecrets,
    ) -> Execution {
        let history = || self.state.history.newest_first();
        transcript.credentials = self.secrets.observe(&transcript, history, learned);
        let has_canary = || case.holds(&|shorthand| matches!(shorthand, Shorthand::Canary(_)));
        let canaries = self.canaries.as_mut().filter(|_| has_canary());
        let taken = transcript
            .answered()
            .filter(|(sent, reply)| sent.tool().is_some() && reply.success().is_some());
        self.state.bytes_taken += taken.map(|(sent, _)| sent.size).sum::<usize>();
        let unanswered = transcript.exchanges.iter();
        for tool in unanswered.filter_map(|sent| sent.reply.is_none().then(|| sent.tool())?) {
            let known = &mut self.state.abandoned;
            if known.len() < MOST_ABANDONED && known.iter().all(|other| other != tool) {
                Arc::make_mut(known).push(text::clip(tool, LONGEST_NAME));
            }
        }
        let log = self.events.borrow().clone();
        let (events, is_watched) = log.map(|log| log.read()).unwrap_or_default();
        let traced = self.state.view.as_ref().filter(|_| self.trace.is_some());
        Execution {
            // With no opening, nothing tells the server's start from the case.
            events: if case.open {
                events
            } else {
                Default::default()
            },
            activities: traced
                .map(|view| view.take_activities())
                .unwrap_or_default(),
            is_watched,
            disturbance: canaries.map(Canaries::collect),
            case,
            transcript,
            process: self.state.clone(),
            cost: Duration::ZERO,
        }
    }
}

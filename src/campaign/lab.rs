//! A driver together with the judging of what it plays.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use super::dialogue::{self, Line};
use super::era::Era;
use super::redact::Redactor;
use super::settings::{Amendment, Setup};
use crate::case::Case;
use crate::case::transcript::Transcript;
use crate::oracle::{Judgement, Sign};
use crate::session::{Driver, Halt, Interrupt, Timing};
use crate::text;

const LONGEST_KEPT_LINE: usize = 1 << 20;

pub struct Lab {
    pub driver: Driver,
    pub redactor: Redactor,
    pub timing: Timing,
    pub shrink_time: Duration,
    pub interrupt: Interrupt,
    /// Messages sent and processes started, by the search and by triage alike.
    pub sent: u64,
    pub starts: u64,
    amendment: Option<Amendment>,
    /// By symptom, what was said when it last showed on a fresh server.
    dialogues: HashMap<String, Vec<Line>>,
}

/// A case, played and judged.
pub struct Trial {
    pub transcript: Transcript,
    pub judgement: Judgement,
}

impl Trial {
    /// The sign of the fault with this symptom.
    pub fn shows(&self, symptom: &str) -> Option<&Sign> {
        self.judgement.faults().find(|sign| sign.symptom == symptom)
    }

    /// The sign of a crash or a hang.
    pub fn fatal_sign(&self) -> Option<&Sign> {
        self.judgement.faults().find(|sign| sign.is_fatal())
    }
}

impl Lab {
    pub fn new(setup: &Setup, interrupt: Interrupt) -> io::Result<Self> {
        let mut driver = Driver::new(setup.target.clone(), interrupt.clone())?;
        driver.reset_command = setup.reset.clone();
        Ok(Self {
            driver,
            redactor: Redactor::of(&setup.target),
            timing: setup.timing,
            shrink_time: setup.shrink_time,
            interrupt,
            sent: 0,
            starts: 0,
            amendment: setup.amendment.clone(),
            dialogues: HashMap::new(),
        })
    }

    /// Plays `case` on the running server, if there is one that suits it.
    pub fn play(&mut self, era: &Era, case: &Case, timing: Timing) -> Result<Trial, Halt> {
        let mut transcript = self.driver.play(case, timing)?;
        if transcript.failed_to_open() {
            // The spare may have found a lock or a port taken by the server before it.
            self.driver.keep_spare(false);
            self.starts += transcript.starts;
            transcript = self.driver.play_fresh(case, timing)?;
        }
        self.sent += transcript.exchanges.len() as u64;
        self.starts += transcript.starts;
        if transcript.catalog_changed_at().is_some() {
            // The oracles know the tools as a fresh server lists them.
            self.driver.reset();
        }
        let mut judgement = era.oracle.judge(&transcript);
        if let Some(amend) = &self.amendment {
            amend(&era.oracle, &transcript, &mut judgement);
        }
        for sign in &mut judgement.signs {
            for text in [&mut sign.title, &mut sign.evidence, &mut sign.symptom] {
                *text = self.redactor.text(text);
            }
        }
        // A trial is held while it is confirmed, and from here on its lines are only quoted.
        for received in &mut transcript.received {
            if received.text.len() > LONGEST_KEPT_LINE {
                received.text = text::clip(&received.text, LONGEST_KEPT_LINE);
            }
        }
        Ok(Trial {
            transcript,
            judgement,
        })
    }

    /// Plays `case` alone on a fresh server, and waits for what comes late.
    pub fn play_alone(&mut self, era: &Era, case: &Case, timing: Timing) -> Result<Trial, Halt> {
        self.driver.reset();
        let trial = self.play(era, case, timing.thorough())?;
        for sign in trial.judgement.faults() {
            let said = dialogue::of(&trial.transcript, &self.redactor);
            self.dialogues.insert(sign.symptom.clone(), said);
        }
        Ok(trial)
    }

    pub fn dialogue_of(&self, sign: &Sign) -> Vec<Line> {
        self.dialogues
            .get(&sign.symptom)
            .cloned()
            .unwrap_or_default()
    }
}

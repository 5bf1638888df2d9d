//! How the cases of one property went.

use serde::{Deserialize, Serialize};

use crate::case::property::{Expectation, Proof, PropertyOutcome};
use crate::secrets::Redactor;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PropertyTally {
    /// The user's name for it, or the id of its rule.
    pub name: String,
    /// Set for an inferred one.
    pub tool: Option<String>,
    pub held: u64,
    pub broken: u64,
    /// Why a case said nothing, and why an expression could not be evaluated.
    pub obstacle: Option<String>,
    pub mistake: Option<String>,
    /// Whether the user has ruled out one of its tools.
    pub is_left_out: bool,
}

impl PropertyTally {
    /// Nothing for a case of an inferred property that tells nothing.
    pub fn of(expectation: &Expectation, outcome: &PropertyOutcome) -> Option<Self> {
        let inferred = expectation.inferred.as_ref();
        let mut tally = Self {
            name: expectation.property.clone(),
            tool: inferred.map(|it| it.tool.clone()),
            ..Self::default()
        };
        match (outcome, inferred.map(|it| it.proof)) {
            (PropertyOutcome::Held, _) => tally.held = 1,
            (PropertyOutcome::Broken { .. }, proof) if proof != Some(Proof::None) => {
                tally.broken = 1
            }
            (PropertyOutcome::Inapplicable(reason), None) => tally.obstacle = Some(reason.clone()),
            (PropertyOutcome::Mistaken(reason), None) => tally.mistake = Some(reason.clone()),
            _ => return None,
        }
        Some(tally)
    }

    pub fn key(&self) -> (Option<String>, String) {
        (self.tool.clone(), self.name.clone())
    }

    pub fn merge(&mut self, other: &Self) {
        self.held = self.held.saturating_add(other.held);
        self.broken = self.broken.saturating_add(other.broken);
        self.obstacle = self.obstacle.take().or_else(|| other.obstacle.clone());
        self.mistake = self.mistake.take().or_else(|| other.mistake.clone());
        self.is_left_out |= other.is_left_out;
    }

    pub fn masked(&self, redactor: &Redactor) -> Self {
        let hide = |text: &Option<String>| text.as_ref().map(|text| redactor.text(text));
        Self {
            name: redactor.text(&self.name),
            tool: hide(&self.tool),
            obstacle: hide(&self.obstacle),
            mistake: hide(&self.mistake),
            ..*self
        }
    }
}

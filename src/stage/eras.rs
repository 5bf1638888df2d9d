//! Has the eras of a server take turns.

use std::time::Duration;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, MODELLED_CASE, Placement, Start};
use crate::settings::Isolation;

const ROUNDS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));
/// Where a switch takes a restart, a round lasts so many times that, and grows with the run.
const ROUND_PER_START: u32 = 6;

#[derive(Default)]
pub struct EraSwitch {
    switched_at: Option<Duration>,
    began: Duration,
    /// How many messages had been sent at its last turn. Nothing if that was a switch, after which others have yet to work.
    sent: Option<u64>,
}

impl Stage for EraSwitch {
    fn work(&self) -> Work {
        Work::Watching
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let now = search.spent();
        let switched_at = *self.switched_at.get_or_insert_with(|| {
            self.began = now;
            now
        });
        let mut round = ROUNDS.0;
        if search.settings.isolation() < Isolation::Full {
            let start = search.executor.start_cost(Start::Any);
            round = round
                .max(ROUNDS.1.min((now - self.began) / 4))
                .max(start * ROUND_PER_START);
        }
        if let Some(cases) = search.settings.budget.cases {
            round = round.min(MODELLED_CASE.mul_f64(cases as f64 / 4.0));
        }
        let sent = search.executor.totals().sent;
        let has_work = self.sent.replace(sent) != Some(sent);
        if has_work && now < switched_at + round {
            return Ok(Turn::Idle);
        }
        search.era = (search.era + 1) % search.eras.len();
        // Opening the session here keeps its cost from falling on the next stage.
        search.evaluate(search.case(Vec::new()), Placement::Search)?;
        (self.switched_at, self.sent) = (Some(search.spent()), None);
        Ok(Turn::Worked)
    }
}

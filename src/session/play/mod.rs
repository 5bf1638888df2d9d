//! Plays one case.

mod authorization;
mod player;
mod sequels;
mod sessions;
mod steps;
mod waiting;

use std::rc::Rc;

use tokio::sync::Notify;

pub use sessions::take_leave;

use super::connection::{Answering, Connection};
use super::record::Record;
use super::timing::Timing;
use crate::case::transcript::{Exchange, Phase, Transcript};
use crate::case::{Action, Case};
use crate::server::{LaunchError, Link, Target};
use player::Player;

/// All that it takes to play a case.
pub struct Playback {
    /// Gives a server that has been sent nothing.
    pub start: Box<dyn Fn() -> Result<Link, LaunchError>>,
    /// Called when a new session is open, before its first step.
    pub opened: Box<dyn Fn()>,
    pub target: Target,
    pub timing: Timing,
    pub answering: Answering,
    /// Told when a reply is overdue, so that all that is left is to wait.
    pub overdue: Rc<Notify>,
}

impl Playback {
    /// Plays `case`, and gives the connection back if it can serve another.
    pub async fn play(
        self,
        mut running: Option<Connection>,
        case: &Case,
    ) -> Result<(Transcript, Option<Connection>), LaunchError> {
        let mut record = Record::new(Transcript::new(case.revision, self.timing.reply));
        let (mut names, mut first_step) = (Vec::new(), 0);
        for steps in case.steps.split(|step| step.action == Action::Reconnect) {
            let is_new = first_step > 0 || running.is_none();
            let kept = running
                .take()
                .filter(|connection| !is_new || connection.is_http());
            let mut connection = match kept {
                Some(mut connection) if is_new => {
                    connection.forget_session(&mut record);
                    connection
                }
                Some(connection) => connection,
                None => {
                    record.transcript.starts += 1;
                    Connection::new((self.start)()?, case.revision, self.answering.clone())
                }
            };
            let is_other = first_step > 0 && case.steps[first_step - 1].delivery.as_other_user;
            // The last case may have ended in a session of the other user.
            connection.web.is_spent |= connection.is_other_user && !is_new;
            connection.is_other_user = is_other;
            connection.begin_case();
            if let Some(view) = connection.link.process().and_then(|one| one.view.as_ref()) {
                record.transcript.edition = view.edition;
            }
            let environment = self.target.environment();
            let mut player = Player::new(
                connection,
                &mut record,
                &mut names,
                environment,
                &self.overdue,
                self.timing,
                is_new,
            );
            player.prepare(is_new, case.open).await;
            if case.open {
                player.settle_era(steps).await;
            }
            if is_new {
                (self.opened)();
            }
            player.run(steps, first_step).await;
            running = Some(player.finish());
            first_step += steps.len() + 1;
            record.connection += 1;
            if record.transcript.ending.is_some() {
                break;
            }
        }
        let transcript = record.transcript;
        let is_stuck = |exchange: &Exchange| exchange.overdue && exchange.reply.is_none();
        let is_sound =
            case.open && transcript.ending.is_none() && !transcript.exchanges.iter().any(is_stuck);
        Ok((
            transcript,
            running.filter(|connection| is_sound && connection.tracker.phase == Phase::Ready),
        ))
    }
}

impl Connection {
    /// Whether `case` can be played on it, after what it has seen.
    pub fn can_serve(&self, case: &Case) -> bool {
        let is_used = |action: &Action| matches!(action, Action::Request { id: Some(id), .. } if self.tracker.has_sent(id));
        let reuses_id = case.flat_steps().any(|step| is_used(&step.action));
        case.open && [self.offered, self.tracker.revision].contains(&case.revision) && !reuses_id
    }
}

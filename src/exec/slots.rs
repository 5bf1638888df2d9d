//! The processes that an executor keeps, and which of them a case is played on.

use super::clock::Clock;
use super::executor::Placement;
use super::running::Running;
use crate::case::{Action, Case, Step};
use crate::server::Start;
use crate::session::Connection;
use crate::settings::Settings;

/// The slots before this one hold the search's process for each era.
pub const SIDE: usize = 2;
/// The last. A traced process is slow to start, so no other takes its place.
pub const TRACED: usize = 3;
/// A process with a full history is replaced only once it has worked for so many times its start.
/// A runtime that compiles as it goes needs about ten of those to reach its speed.
const SHORTEST_LIFE: u32 = 120;

pub type Slots = [Option<(Connection, Running)>; TRACED + 1];

/// Where a case goes.
pub struct Place {
    pub slot: usize,
    /// How to fill the slot.
    pub start: Start,
    /// Whether the process that is in it suits the case.
    pub is_kept: bool,
}

pub fn search_start(settings: &Settings) -> Start {
    match settings.follows_coverage {
        true => Start::Probed,
        false => Start::Plain,
    }
}

/// `is_isolated` says whether processes can run side by side without disturbing each other.
pub fn place(
    slots: &Slots,
    (case, placement): (&Case, Placement),
    (settings, clock): (&Settings, &Clock),
    is_isolated: bool,
) -> Place {
    let of_era = usize::from(case.revision.is_stateless());
    let serves = |slot: usize| {
        slots[slot]
            .as_ref()
            .map(|(connection, _)| connection.can_serve(case))
    };
    let is_worn_out = slots[of_era].as_ref().is_some_and(|(_, running)| {
        let life = clock.cost().saturating_sub(running.born);
        running.state.history.is_full() && life >= clock.start_cost(false) * SHORTEST_LIFE
    });
    let hangs_up = |step: &Step| matches!(step.action, Action::Close | Action::Reconnect);
    let ends_its_process = settings.target.endpoint().is_none() && case.flat_steps().any(hangs_up);
    let needs_its_own = !case.open || serves(of_era) == Some(false) || ends_its_process;
    let (slot, start, may_keep) = match placement {
        // It needs a process of its own, which is no reason to end the search's.
        Placement::Search if is_isolated && needs_its_own => (SIDE, Start::Any, false),
        Placement::Search => (of_era, search_start(settings), !is_worn_out),
        Placement::Beside => (SIDE, search_start(settings), false),
        Placement::Fresh(start) if start.trace().is_some() => (TRACED, start, false),
        Placement::Reuse(start) if start.trace().is_some() => {
            let kept = slots[TRACED].as_ref();
            (
                TRACED,
                start,
                kept.is_some_and(|(_, running)| running.trace == start.trace()),
            )
        }
        Placement::Fresh(start) => (SIDE, start, false),
        Placement::Reuse(Start::Probed) if settings.can_probe() => {
            let kept = slots[SIDE].as_ref();
            let is_probed = kept.is_some_and(|(_, running)| running.events.borrow().is_some());
            (SIDE, Start::Probed, is_probed)
        }
        Placement::Reuse(start) => (SIDE, start, true),
    };
    Place {
        slot,
        start,
        is_kept: may_keep && serves(slot) == Some(true),
    }
}

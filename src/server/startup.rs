//! What the stand-in answers while no tool is being called: as the server starts, lists its tools, or idles.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;

use crate::case::answer::Answer;

/// All processes of a run share it.
#[derive(Default)]
pub struct Startup(Mutex<State>);

#[derive(Default)]
struct State {
    manner: Manner,
    has_been_asked: bool,
}

/// In the order in which they are tried. Nothing can be blamed on the first two.
#[derive(Clone, Copy, Default, PartialEq)]
enum Manner {
    #[default]
    NotFound,
    NoNetwork,
    Success,
    /// None has helped, so it is the first again.
    GivenUp,
}

impl Startup {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing if connections are refused.
    pub(super) fn answer(&self) -> Option<Answer> {
        let mut state = self.lock();
        state.has_been_asked = true;
        let body = json!({
            "ok": true, "id": 1, "name": "example", "version": "1.0.0", "data": [], "items": [], "results": [],
            "access_token": "example", "token": "example", "token_type": "Bearer", "expires_in": 3600,
        });
        match state.manner {
            Manner::NotFound | Manner::GivenUp => Some(Answer::not_found()),
            Manner::NoNetwork => None,
            Manner::Success => Some(Answer::default().with_json(body)),
        }
    }

    pub fn is_guess(&self) -> bool {
        self.lock().manner == Manner::Success
    }

    /// For a server that did not come up. False if it has called no API, or no other answer is left.
    pub fn try_another(&self) -> bool {
        let mut state = self.lock();
        state.manner = match state.manner {
            _ if !state.has_been_asked => return false,
            Manner::NotFound => Manner::NoNetwork,
            Manner::NoNetwork => Manner::Success,
            Manner::Success | Manner::GivenUp => Manner::GivenUp,
        };
        state.manner != Manner::GivenUp
    }
}

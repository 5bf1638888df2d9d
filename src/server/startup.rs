//! What the stand-in answers while no tool is being called: as the server starts, lists its tools, or idles.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;

use crate::case::answer::Answer;
use crate::case::upstream::UpstreamRequest;
use crate::generate::complaints::complaints_in;
use crate::generate::upstream::learned::{Shape, graphql};

/// Each takes a start of the server.
const MOST_REPAIRS: u32 = 4;

/// All processes of a run share it.
#[derive(Default)]
pub struct Startup(Mutex<State>);

#[derive(Default)]
struct State {
    manner: Manner,
    has_been_asked: bool,
    /// Of the success, once the server has complained of the usual one.
    shape: Shape,
    repairs: u32,
    closed_port: Option<u16>,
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

    /// Whether connections are taken.
    pub(super) fn admits(&self) -> bool {
        let mut state = self.lock();
        state.has_been_asked = true;
        state.manner != Manner::NoNetwork
    }

    pub(super) fn answer(&self, request: &UpstreamRequest) -> Answer {
        let state = self.lock();
        if state.manner != Manner::Success {
            return Answer::not_found();
        }
        let asked = graphql::shape_for(request);
        let shape = asked.or((state.repairs > 0).then(|| state.shape.clone()));
        let usual = || {
            json!({
                "ok": true, "id": 1, "name": "example", "version": "1.0.0", "data": [], "items": [], "results": [],
                "access_token": "example", "token": "example", "token_type": "Bearer", "expires_in": 3600,
            })
        };
        Answer::default().with_json(shape.map_or_else(usual, |shape| shape.sample("")))
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) fn note_closed_port(&self, port: u16) {
        self.lock().closed_port.get_or_insert(port);
    }

    /// The first on loopback that the server connected to with nothing listening, where a database would.
    pub fn closed_port(&self) -> Option<u16> {
        self.lock().closed_port
    }

    pub fn is_guess(&self) -> bool {
        self.lock().manner == Manner::Success
    }

    /// For a server that did not come up, and `said` why. False if it has called no API, or no other answer is left.
    pub fn try_another(&self, said: &str) -> bool {
        let mut state = self.lock();
        let complaints = complaints_in(said);
        if state.manner == Manner::Success && state.repairs < MOST_REPAIRS && !complaints.is_empty()
        {
            complaints
                .iter()
                .for_each(|one| state.shape.note_complaint(one));
            state.repairs += 1;
            return true;
        }
        state.manner = match state.manner {
            _ if !state.has_been_asked => return false,
            Manner::NotFound => Manner::NoNetwork,
            Manner::NoNetwork => Manner::Success,
            Manner::Success | Manner::GivenUp => Manner::GivenUp,
        };
        state.manner != Manner::GivenUp
    }
}

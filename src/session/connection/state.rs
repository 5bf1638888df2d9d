//! What a connection holds, and what a wait on it can bring.

use super::answering::Answering;
use super::web::HttpState;
use crate::protocol::revision::Revision;
use crate::server::Link;
use crate::session::tracker::RequestTracker;

pub struct Connection {
    pub link: Link,
    pub tracker: RequestTracker,
    /// The revision that the connection was opened for.
    pub offered: Revision,
    /// Whether the server has answered anything yet.
    pub is_up: bool,
    /// Whether a step has followed the opening.
    pub has_had_step: bool,
    pub answering: Answering,
    /// Unused on stdio.
    pub web: HttpState,
    pub is_other_user: bool,
    /// The start of a line of ours that has had no newline yet.
    pub(super) unfinished: Vec<u8>,
    pub(super) is_mid_write: bool,
    /// Our answers to the server, held back while they would land inside another frame.
    pub(super) held_answers: Vec<u8>,
}

/// What one wait for the server brought.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Heard {
    /// The deadline passed, or the server is gone.
    Nothing,
    Other,
    /// A reply, a request or a progress notification: the server is working.
    Progress,
}

impl Connection {
    pub fn new(link: Link, revision: Revision, answering: Answering) -> Self {
        Self {
            web: HttpState::new(&link, revision),
            link,
            tracker: RequestTracker::new(revision),
            offered: revision,
            is_up: false,
            has_had_step: false,
            is_other_user: false,
            answering,
            unfinished: Vec::new(),
            is_mid_write: false,
            held_answers: Vec::new(),
        }
    }
}

//! What a traced server did during one case, as its probe recorded it.

use serde::Deserialize;

use crate::source::RawFrame;

#[derive(Debug, Deserialize)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The text, URL, path or command. It may be cut, or empty.
    pub text: String,
    /// The innermost first.
    pub frames: Vec<RawFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActivityKind {
    /// The server's own code put a text together.
    Text,
    Return,
    /// It began to wait for a library, which may go on in a task or a thread with none of its frames.
    Await,
    Request,
    Read,
    Write,
    Spawn,
    Stdout,
}

//! What a traced server did during one case, as its probe recorded it.

use serde::Deserialize;
use serde_json::Value;

use crate::source::RawFrame;

#[derive(Debug, Deserialize)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The text, URL, path or command. It may be cut, or empty.
    #[serde(default)]
    pub text: String,
    /// The innermost first.
    #[serde(default)]
    pub frames: Vec<RawFrame>,
    pub read: Option<AnswerRead>,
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
    /// It used a part of an API's answer.
    Answer,
}

#[derive(Debug, Deserialize)]
pub struct AnswerRead {
    /// The number that the answer was marked with.
    pub answer: usize,
    /// Names of members, and 0 for any item of a list.
    pub path: Vec<Value>,
    #[serde(rename = "use")]
    pub kind: ReadKind,
    #[serde(default)]
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReadKind {
    Parsed,
    Member,
    /// It asked for the member in a way that allows for its absence.
    Optional,
    /// It went through all members.
    Whole,
    /// It used the value as one of the type that is given, or as a `sized` one.
    As,
    /// It asked whether the value is of that type.
    Tested,
    Equals,
    /// With the JSON Schema of a type of the server's, or of a library's model of the API.
    Declared,
    Installed,
    /// It asked for the header that is given, which the answer lacks.
    Header,
}

//! Why a schema could not be compiled.

use std::fmt::Display;

/// Why a schema could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    /// The document certainly breaks its metaschema, or a local reference leads nowhere.
    #[error("the schema is invalid at #{pointer}: {reason}; correct that part of it")]
    Invalid {
        /// A JSON pointer into the document.
        pointer: String,
        /// What is wrong there.
        reason: String,
    },
    /// `$schema` names a dialect that we do not know.
    #[error("unknown dialect {0}; set $schema to draft 4, 6, 7, 2019-09 or 2020-12, or remove it")]
    UnknownDialect(String),
    /// A reference leads to another document.
    #[error("the schema refers to {0}, which is never fetched; copy that schema into $defs")]
    RemoteReference(String),
    /// The document may be lawful, but it is beyond us.
    #[error("the schema cannot be used: {0}; simplify that part of it")]
    Unsupported(String),
}

/// `text` cut to a readable length, keeping both ends: a message's point is often at its end.
pub(super) fn brief(text: impl Display) -> String {
    const HALF: usize = 120;
    let text = text.to_string();
    let mut starts = text.char_indices().map(|(at, _)| at);
    match (starts.nth(HALF), starts.nth_back(HALF)) {
        (Some(head), Some(tail)) => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text,
    }
}

//! One operation of an API, as a document or a recording gives it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::successes::Successes;
use crate::case::answer::Answer;

pub struct Operation {
    pub(super) method: String,
    /// What may come before the path.
    pub(super) bases: Arc<[String]>,
    /// With `*` for each parameter.
    pub(super) path: String,
    pub(super) source: Source,
    /// A document has a thousand operations, and a server calls a few.
    pub(super) successes: OnceLock<Successes>,
}

pub(super) enum Source {
    /// The document, and the pointer to the operation's responses.
    OpenApi(Arc<Value>, String),
    Recorded(Vec<Answer>),
}

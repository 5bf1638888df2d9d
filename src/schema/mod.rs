//! JSON Schema: compiling, validating, and a dialect-free view for the generator.
//!
//! This is the one place that knows the `jsonschema` crate. It never fetches anything.

mod dialect;
mod error;
mod escape;
mod format;
pub mod graph;
mod judge;
mod limits;
pub mod number;
mod pattern;
mod resolve;
pub mod tools;
mod value_set;
mod violation;

use std::fmt;
use std::sync::Arc;

use jsonschema::{Draft, Validator};
use serde_json::Value;

pub use error::SchemaError;
pub use format::keeps_format;
use graph::Graph;

pub use pattern::Pattern;
pub use value_set::ValueSet;
pub use violation::Violation;

/// A compiled schema. Clones share it.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    document: Value,
    validator: Validator,
    graph: Graph,
}

impl Schema {
    /// Compiles `document` in the dialect that its `$schema` names, or else as 2020-12.
    /// `format` is never an assertion.
    pub fn compile(document: &Value) -> Result<Schema, SchemaError> {
        let draft = dialect::declared(document)?;
        Self::compile_as(document, draft.unwrap_or(Draft::Draft202012))
    }

    /// Like [`Schema::compile`], but tries draft 7 for a document that names no dialect and
    /// that 2020-12 refuses: MCP set no default before its 2025-11-25 revision.
    pub fn compile_or_draft7(document: &Value) -> Result<Schema, SchemaError> {
        match Self::compile(document) {
            Err(first) if dialect::declared(document) == Ok(None) => {
                // Invalid is an accusation, so it stands only when both dialects make it.
                Self::compile_as(document, Draft::Draft7).map_err(|second| match second {
                    SchemaError::Invalid { .. } => first,
                    other => other,
                })
            }
            outcome => outcome,
        }
    }

    fn compile_as(document: &Value, draft: Draft) -> Result<Schema, SchemaError> {
        limits::check_document(document)?;
        let mut escaped = document.clone();
        escape::escape_references(&mut escaped);
        dialect::check_metaschema(&escaped, draft)?;
        let mut graph = resolve::resolve(&escaped, draft)?;
        graph.recursive = limits::check_graph(&graph)?;
        Ok(Schema(Arc::new(Compiled {
            validator: dialect::validator(&escaped, draft)?,
            document: document.clone(),
            graph,
        })))
    }

    /// The document that was compiled.
    pub fn document(&self) -> &Value {
        &self.0.document
    }

    /// The schema with its references resolved and its dialect taken out.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// Whether `value` is valid. A pattern match that cannot be finished is not held against it.
    pub fn is_valid(&self, value: &Value) -> bool {
        self.0.validator.is_valid(value)
            || (self.0.graph.has_patterns && self.violations(value).is_empty())
    }

    /// What `value` breaks, bounded in count and in message length. Empty when it is valid.
    pub fn violations(&self, value: &Value) -> Vec<Violation> {
        if self.0.validator.is_valid(value) {
            Vec::new()
        } else if limits::can_explain(&self.0.graph, value) {
            violation::collect(self.0.validator.iter_errors(value))
        } else {
            vec![Violation::unexplained()]
        }
    }

    /// Whether `value` is valid, or `None` where validators are known to disagree about it.
    pub fn undisputed_verdict(&self, value: &Value) -> Option<bool> {
        let valid = self.0.validator.is_valid(value);
        let graph = &self.0.graph;
        let agreed = !graph.disputable || graph.verdict(graph::ROOT, value) == Some(valid);
        agreed.then_some(valid)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.0.document)
    }
}

#[cfg(test)]
mod tests;

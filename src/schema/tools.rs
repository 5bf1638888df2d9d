//! The schemas that a server's tools publish, compiled when first needed.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{Schema, SchemaError};
use crate::protocol::catalog::Catalog;
use crate::protocol::revision::Revision;

/// A schema, or why it cannot be used.
pub type Compiled = Result<Schema, SchemaError>;

/// One tool's listing, with its schemas.
pub struct ToolSchemas {
    pub listing: Value,
    revision: Revision,
    input: OnceLock<Compiled>,
    output: OnceLock<Option<Compiled>>,
}

impl ToolSchemas {
    pub fn new(listing: Value, revision: Revision) -> Self {
        Self {
            listing,
            revision,
            input: OnceLock::new(),
            output: OnceLock::new(),
        }
    }

    /// By name. Of tools that share a name, the first counts.
    pub fn of(catalog: &Catalog) -> HashMap<String, Self> {
        let tools = catalog.tools.iter().rev();
        tools
            .map(|tool| {
                (
                    tool.name.clone(),
                    Self::new(tool.listing.clone(), catalog.revision),
                )
            })
            .collect()
    }

    /// Arguments are an object, whether or not the schema says so.
    pub fn input(&self) -> &Compiled {
        self.input.get_or_init(|| {
            let published = &self.listing["inputSchema"];
            let mut document = if published.is_object() {
                published.clone()
            } else {
                json!({})
            };
            document["type"] = "object".into();
            self.compile(&document)
        })
    }

    pub fn output(&self) -> Option<&Compiled> {
        let published = Some(&self.listing["outputSchema"]).filter(|schema| schema.is_object());
        self.output
            .get_or_init(|| published.map(|document| self.compile(document)))
            .as_ref()
    }

    fn compile(&self, document: &Value) -> Compiled {
        if self.revision >= Revision::Nov2025 {
            Schema::compile(document)
        } else {
            Schema::compile_or_draft7(document)
        }
    }
}

//! Checks strings against the standard formats, which schemas themselves never assert.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Map, Value, json};

/// Whether `text` keeps to `format`. Any text keeps to a format that is not standard.
pub fn keeps_format(format: &str, text: &str) -> bool {
    static BY_NAME: LazyLock<Option<Validator>> = LazyLock::new(|| {
        let options = jsonschema::options().should_validate_formats(true);
        let formats: Map<String, Value> = options
            .known_formats(jsonschema::Draft::Draft202012)
            .into_iter()
            .map(|name| (name.to_owned(), json!({ "format": name })))
            .collect();
        options.build(&json!({ "properties": formats })).ok()
    });
    BY_NAME
        .as_ref()
        .is_none_or(|formats| formats.is_valid(&json!({ format: text })))
}

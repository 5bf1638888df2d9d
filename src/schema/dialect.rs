//! Picks a document's dialect, checks it against that metaschema and builds its validator.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use serde_json::Value;

use super::error::{SchemaError, brief};
use super::pattern::BACKTRACK_LIMIT;

/// The dialect that `$schema` names, if it is there.
pub fn declared(document: &Value) -> Result<Option<Draft>, SchemaError> {
    let Some(uri) = document.get("$schema").and_then(Value::as_str) else {
        return Ok(None);
    };
    match Draft::from_schema_uri(uri) {
        // This address stood for whichever draft was the newest, so it names none.
        _ if uri
            .trim_end_matches('#')
            .ends_with("//json-schema.org/schema") =>
        {
            Ok(None)
        }
        Draft::Unknown => Err(SchemaError::UnknownDialect(brief(uri))),
        draft => Ok(Some(draft)),
    }
}

/// Fails only for what the metaschema certainly forbids.
pub fn check_metaschema(document: &Value, draft: Draft) -> Result<(), SchemaError> {
    let metaschema = match draft {
        Draft::Draft4 => jsonschema::draft4::meta::validator(),
        Draft::Draft6 => jsonschema::draft6::meta::validator(),
        Draft::Draft7 => jsonschema::draft7::meta::validator(),
        Draft::Draft201909 => jsonschema::draft201909::meta::validator(),
        _ => jsonschema::draft202012::meta::validator(),
    };
    if metaschema.is_valid(document) {
        return Ok(());
    }
    let mut errors = metaschema.iter_errors(document);
    match errors.find(|error| is_certain(error) && !in_embedded_dialect(document, error)) {
        Some(error) => Err(SchemaError::Invalid {
            pointer: error.instance_path().to_string(),
            reason: brief(&error),
        }),
        None => Ok(()),
    }
}

/// The older metaschemas use `format`, which a validator is free to ignore.
fn is_certain(error: &ValidationError) -> bool {
    match error.kind() {
        Kind::Format { .. } | Kind::BacktrackLimitExceeded { .. } => false,
        Kind::PropertyNames { error } => is_certain(error),
        Kind::AnyOf { context } => context.iter().all(|branch| branch.iter().any(is_certain)),
        _ => true,
    }
}

/// A subschema that names its own dialect does not answer to the root's metaschema.
fn in_embedded_dialect(document: &Value, error: &ValidationError) -> bool {
    let pointer = error.instance_path().as_str();
    let ends = pointer.match_indices('/').map(|(at, _)| at).skip(1);
    ends.chain([pointer.len()])
        .filter_map(|end| document.pointer(&pointer[..end])?.get("$schema"))
        .any(|dialect| dialect.is_string() && Some(dialect) != document.get("$schema"))
}

/// A validator that fetches nothing and asserts neither formats nor content.
pub fn validator(document: &Value, draft: Draft) -> Result<Validator, SchemaError> {
    let mut options = jsonschema::options()
        .with_draft(draft)
        .offline()
        .should_validate_formats(false)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT))
        .without_content_media_type_support("application/json");
    for encoding in ["base16", "base32", "base32hex", "base64", "base64url"] {
        options = options.without_content_encoding_support(encoding);
    }
    options
        .build(document)
        .map_err(|error| SchemaError::Unsupported(brief(error)))
}

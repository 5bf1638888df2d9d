//! The properties that `shakedown.toml` states, and the inferred ones that it switches off.

use std::path::Path;

use anyhow::Context;
use globset::Glob;

use super::file::RootTable;
use crate::case::property::PropertyDefinition;
use crate::oracle::properties::SkippedProperties;

pub fn defined_in(
    config: &RootTable,
    (path, text): (&Path, &str),
) -> anyhow::Result<Vec<PropertyDefinition>> {
    let mut all = Vec::new();
    for table in &config.property {
        let before = text.get(..table.span().start).unwrap_or_default();
        let property = PropertyDefinition {
            place: format!("{}:{}: ", path.display(), before.matches('\n').count() + 1),
            ..table.get_ref().clone()
        };
        property.check(&all).map_err(anyhow::Error::msg)?;
        all.push(property);
    }
    Ok(all)
}

pub fn skipped_in(config: &RootTable) -> anyhow::Result<SkippedProperties> {
    let mut all = SkippedProperties::default();
    for (tools, rules) in &config.tools.skip_properties {
        let tools = Glob::new(tools)
            .context("the keys of skip-properties are tools, or patterns such as 'update_*'")?;
        (all.0).extend(
            rules
                .iter()
                .map(|rule| (rule.0.clone(), tools.compile_matcher())),
        );
    }
    Ok(all)
}

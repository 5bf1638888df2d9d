//! Reads generated metadata: the registry's `server.json`, an MCPB `manifest.json`, and saved list results.

use std::path::Path;

use serde_json::Value;

use super::files;
use super::inventory::{Class, Item};
use crate::finding::Place;
use crate::protocol::catalog::{Listing, items};
use crate::text_file::{FileError, read_json, read_text};

/// What one file says that the server offers.
pub struct Metadata {
    pub file: String,
    pub items: Vec<Item>,
    /// The classes of which it claims to list everything.
    pub complete: Vec<Class>,
    /// A manifest's descriptions may be written for people, and so differ on purpose.
    pub is_manifest: bool,
    pub document: Value,
    pub text: String,
}

/// Whether a `manifest.json` is an MCP bundle's, and not a browser extension's or a web app's.
pub fn is_bundle_manifest(document: &Value) -> bool {
    document["server"].is_object()
        && ["manifest_version", "dxt_version", "mcpb_version"]
            .iter()
            .any(|key| document.get(key).is_some())
}

impl Metadata {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let document = read_json(path)?;
        let mut metadata = Self {
            file: files::shown(path),
            items: Vec::new(),
            complete: Vec::new(),
            is_manifest: document.get("name").is_some() && document.get("version").is_some(),
            text: read_text(path)?,
            document: Value::Null,
        };
        let is_bare_list = items(&document)
            .iter()
            .any(|entry| entry.get("inputSchema").is_some());
        let wrapped =
            serde_json::json!({"tools": if is_bare_list { &document } else { &Value::Null }});
        // The registry has no field for tools; publishers put them under their own key of `_meta`.
        let extras = document["_meta"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.values());
        let holders = [&document, &wrapped]
            .into_iter()
            .chain(items(&document))
            .chain(extras);
        let pages: Vec<_> = holders
            .map(|holder| holder.get("result").unwrap_or(holder))
            .collect();
        for listing in Listing::ALL {
            let class = Class::of(listing);
            let own: Vec<_> = pages
                .iter()
                .filter(|page| page[listing.items].is_array())
                .collect();
            for entry in own.iter().flat_map(|page| listing.items_of(page)) {
                let item = Item::listed(class, entry);
                let place = item.as_ref().map(|item| metadata.place_of(&item.id));
                metadata
                    .items
                    .extend(item.map(|item| Item { place, ..item }));
            }
            let is_generated = document[format!("{}_generated", listing.capability)] == true;
            if own.iter().any(|page| page["nextCursor"].is_null()) && !is_generated {
                metadata.complete.push(class);
            }
        }
        metadata.document = document;
        Ok(metadata)
    }

    /// Whether the file speaks of the list that `listing`, an entry of the running server, is from.
    pub fn should_list(&self, class: Class, listing: &Value) -> bool {
        let key = if listing.get("uriTemplate").is_some() {
            "\"resourceTemplates\""
        } else {
            "\"resources\""
        };
        self.complete.contains(&class) && (class != Class::Resource || self.text.contains(key))
    }

    /// The first line that has `value` as a whole string which is no key.
    pub fn place_of(&self, value: &str) -> Place {
        let quoted = Value::from(value).to_string();
        let is_value = |line: &str| {
            line.split(&quoted)
                .skip(1)
                .any(|rest| !rest.trim_start().starts_with(':'))
        };
        Place {
            file: self.file.clone(),
            line: self.text.lines().position(is_value).unwrap_or(0) + 1,
        }
    }
}

//! What the four inventories have in common: tools, resources and prompts, by stable identifier.

use std::fmt;

use serde_json::Value;

use crate::finding::Place;
use crate::protocol::catalog::{Catalog, Listing, items};

/// A template counts as a resource, since source and docs seldom tell the two apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Tool,
    Resource,
    Prompt,
}

/// One inventory's account of a tool, a resource or a prompt. `None` is unknown, not empty.
#[derive(Clone, Debug)]
pub struct Item {
    pub class: Class,
    /// The name or, for a resource, the URI.
    pub id: String,
    pub place: Option<Place>,
    pub description: Option<String>,
    pub arguments: Option<Vec<String>>,
    pub values: Vec<StatedValues>,
}

/// What an account says of one argument's values.
#[derive(Clone, Debug, Default)]
pub struct StatedValues {
    pub argument: String,
    /// With no quotes.
    pub default: Option<String>,
    pub choices: Vec<String>,
    /// Whether the choices are meant to be all that there are.
    pub are_all: bool,
    pub place: Option<Place>,
}

impl StatedValues {
    fn of_schema((argument, schema): (&String, &Value)) -> Self {
        let plain = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        let parts = [schema, &schema["items"]]
            .into_iter()
            .chain(items(&schema["anyOf"]));
        Self {
            argument: argument.clone(),
            default: schema.get("default").filter(|it| !it.is_null()).map(plain),
            choices: parts
                .flat_map(|part| items(&part["enum"]))
                .map(plain)
                .collect(),
            are_all: true,
            place: None,
        }
    }
}

/// An item of the running server, with all that it listed.
pub struct ListedItem {
    pub item: Item,
    pub listing: Value,
}

/// What the running server offers, in any revision.
#[derive(Default)]
pub struct Runtime {
    pub offered: Vec<ListedItem>,
    /// The classes whose lists were not read to the end.
    pub partial: Vec<Class>,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Tool, Self::Resource, Self::Prompt];

    pub fn of(listing: Listing) -> Self {
        match listing {
            Listing::TOOLS => Self::Tool,
            Listing::PROMPTS => Self::Prompt,
            _ => Self::Resource,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
        })
    }
}

impl Item {
    pub fn new(class: Class, id: impl Into<String>) -> Self {
        Self {
            class,
            id: id.into(),
            place: None,
            description: None,
            arguments: None,
            values: Vec::new(),
        }
    }

    /// Reads an entry of a list result or of a manifest, where a bare name may stand for it.
    pub fn listed(class: Class, entry: &Value) -> Option<Self> {
        let name_of = |entry: &Value| Some(entry.as_str().or(entry["name"].as_str())?.to_owned());
        let id = match class {
            Class::Resource => entry["uri"]
                .as_str()
                .or(entry["uriTemplate"].as_str())?
                .into(),
            _ => name_of(entry)?,
        };
        let arguments = match class {
            Class::Tool => property_names(&entry["inputSchema"]),
            _ => entry["arguments"]
                .as_array()
                .map(|all| all.iter().filter_map(name_of).collect()),
        };
        Some(Self {
            description: entry["description"].as_str().map(String::from),
            arguments,
            values: (entry["inputSchema"]["properties"]
                .as_object()
                .into_iter()
                .flatten())
            .map(StatedValues::of_schema)
            .collect(),
            ..Self::new(class, id)
        })
    }

    /// Templates are the same whether or not they spell out their query, as SDKs add and drop it.
    pub fn is(&self, other: &Self) -> bool {
        fn stem(uri: &str) -> &str {
            uri.split("{?").next().unwrap_or(uri).trim_end_matches('/')
        }
        self.class == other.class
            && (self.id == other.id
                || self.class == Class::Resource && stem(&self.id) == stem(&other.id))
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.class, self.id)
    }
}

/// The arguments of a tool, unless its schema takes them from elsewhere or leaves them open.
fn property_names(schema: &Value) -> Option<Vec<String>> {
    let indirect = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"];
    if indirect.iter().any(|keyword| schema.get(keyword).is_some()) {
        return None;
    }
    Some(schema["properties"].as_object()?.keys().cloned().collect())
}

impl Runtime {
    /// `pages` are list results as they were received; a catalog keeps only the tools whole.
    pub fn new(catalogs: &[Catalog], pages: &[(Listing, Value)]) -> Self {
        let mut runtime = Self::default();
        for (listing, page) in pages {
            for entry in listing.items_of(page) {
                runtime.add(Class::of(*listing), entry.clone());
            }
        }
        for catalog in catalogs {
            for tool in &catalog.tools {
                runtime.add(Class::Tool, Value::clone(&tool.listing));
            }
            for uri in catalog.resources.iter().chain(&catalog.templates) {
                runtime.add(Class::Resource, serde_json::json!({"uri": uri}));
            }
            for prompt in &catalog.prompts {
                runtime.add(Class::Prompt, prompt.name.as_str().into());
            }
            // A server with no templates may lawfully not know the method.
            let cut_short = Listing::ALL.into_iter().filter(|listing| {
                *listing != Listing::TEMPLATES
                    && catalog.declares(listing.capability)
                    && !catalog.complete.contains(listing)
            });
            runtime.partial.extend(cut_short.map(Class::of));
        }
        runtime
    }

    fn add(&mut self, class: Class, listing: Value) {
        if let Some(mut item) = Item::listed(class, &listing)
            && self.find(&item).is_none()
        {
            if class == Class::Prompt && listing.is_object() {
                item.arguments.get_or_insert_default();
            }
            self.offered.push(ListedItem { item, listing });
        }
    }

    pub fn find(&self, item: &Item) -> Option<&ListedItem> {
        self.offered.iter().find(|running| running.item.is(item))
    }
}

impl ListedItem {
    /// Whether a reader who is not told of this tool is misled about harm that it can do.
    pub fn is_dangerous(&self) -> bool {
        const HARMFUL: [&str; 12] = [
            "delete",
            "remove",
            "drop",
            "destroy",
            "purge",
            "wipe",
            "kill",
            "exec",
            "execute",
            "eval",
            "shell",
            "overwrite",
        ];
        let hints = &self.listing["annotations"];
        let name = heck::AsSnakeCase(&self.item.id).to_string();
        let sounds_harmful = || name.split('_').any(|word| HARMFUL.contains(&word));
        self.item.class == Class::Tool
            && hints["readOnlyHint"] != true
            && hints["destructiveHint"]
                .as_bool()
                .unwrap_or_else(sounds_harmful)
    }

    pub fn is_deprecated(&self) -> bool {
        let says_so = |member: &str| {
            self.listing[member]
                .as_str()
                .is_some_and(|text| text.to_lowercase().contains("deprecated"))
        };
        says_so("title") || says_so("description")
    }

    /// Whether the input schema has `word` at any depth, as a property or as an allowed value.
    pub fn takes_word(&self, word: &str) -> bool {
        let mut found = self
            .item
            .arguments
            .iter()
            .flatten()
            .any(|name| name == word);
        crate::protocol::json::walk(&self.listing["inputSchema"], &mut |part| {
            found |= part["properties"].get(word).is_some()
                || items(&part["enum"]).iter().any(|option| option == word);
        });
        found
    }
}

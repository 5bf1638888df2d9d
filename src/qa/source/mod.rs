//! Reads registrations from a server's source, with a parser for each language.
//!
//! `code` wraps the syntax trees, `names` and `values` work out constants in any language, and a
//! file for each language knows the styles of its SDKs.

mod code;
mod definition;
mod go;
mod names;
mod python;
mod rust;
mod script;
mod values;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::files;
use super::inventory::{Class, Item};
use crate::finding::Place;
use crate::text_file::read_text;
use code::{Code, File, SourceLanguage};
use definition::{Definition, written_out};
use values::Evaluator;

/// Larger files are bundles or generated tables.
const LARGEST_FILE: usize = 1 << 20;

static TEST_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^test_|^conftest\.|[._](test|spec|d|min)\.[a-z]+$").unwrap());
/// Ways to take an item away again after it was registered.
static WITHDRAWAL: LazyLock<Regex> = LazyLock::new(|| {
    let calls = r"\.(disable|enable)\w*\(|(?i:remove_?(tool|prompt|resource|route))|\benabled\s*[=:]|_tags\s*=";
    let filters = r"(?i:(tool|prompt|resource)\w*\s*\.(filter|retain)\(|for \w+ in \w*(tool|prompt|resource)\w* if)";
    Regex::new(&format!("{calls}|{filters}")).unwrap()
});

/// What the source registers.
#[derive(Default)]
pub struct SourceInventory {
    pub registrations: Vec<Registration>,
    /// Registrations whose identifier could not be worked out.
    pub unresolved: Vec<Place>,
    /// These say where a running tool is, but not that there is one.
    pub possible_tools: Vec<Registration>,
    pub unread: Vec<String>,
    pub texts: Vec<String>,
}

pub struct Registration {
    pub item: Item,
    /// The same for registrations that are certain to run if one of them does.
    pub group: Option<String>,
    /// Where the body of its handler starts, and its last line.
    pub handler: Option<(Place, usize)>,
}

impl Registration {
    /// Nothing if its identifier is unknown.
    fn of(found: Definition, group: Option<String>) -> Option<Self> {
        let item = Item {
            place: Some(found.at.place()),
            description: found.description,
            arguments: found.arguments,
            ..Item::new(found.class, found.id?)
        };
        let handler = found.handler.and_then(Code::body_lines);
        Some(Self {
            item,
            group,
            handler,
        })
    }
}

impl SourceInventory {
    /// Reads files, and the source files in folders.
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut source = Self::default();
        let mut parsed = Vec::new();
        let is_wanted =
            |path: &Path| grammar(path).is_some() && !TEST_FILE.is_match(&files::name_of(path));
        for path in files::expand(paths, is_wanted, &mut source.unread) {
            match parse(&path) {
                Ok(file) => parsed.push(file),
                Err(problem) => source.unread.push(problem),
            }
        }
        let values = Evaluator::of(&parsed);
        let can_withdraw = parsed.iter().any(|file| WITHDRAWAL.is_match(&file.text));
        for code in parsed.iter().flat_map(|file| file.root().descendants()) {
            let in_language = match code.file.language {
                SourceLanguage::Python => python::find(code, &values),
                SourceLanguage::Script => script::find(code, &values),
                SourceLanguage::Rust => rust::find(code, &values),
                SourceLanguage::Go => go::find(code, &values),
            };
            if code.file.language == SourceLanguage::Script {
                let found = script::through_helper(code, &values);
                (source.possible_tools)
                    .extend(found.and_then(|found| Registration::of(found, None)));
            }
            for found in in_language.into_iter().chain(written_out(code, &values)) {
                source.add(found, can_withdraw);
            }
        }
        source.texts = parsed.into_iter().map(|file| file.text).collect();
        source
    }

    fn add(&mut self, found: Definition, can_withdraw: bool) {
        let group = found.group().filter(|_| !can_withdraw);
        let place = found.at.place();
        match Registration::of(found, group) {
            Some(registration) => self.registrations.push(registration),
            None => self.unresolved.push(place),
        }
    }

    /// The surest and earliest registration of a name comes last, and so wins in a map.
    pub fn tools(&self) -> impl Iterator<Item = &Registration> {
        let all = self.registrations.iter().chain(&self.possible_tools).rev();
        all.filter(|registration| registration.item.class == Class::Tool)
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Whether the source might register `item` in a way that was not understood.
    pub fn might_register(&self, item: &Item) -> bool {
        let spellings = match item.class {
            Class::Resource => vec![
                item.id
                    .split(['{', '<', '*'])
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            ],
            _ => ['"', '\'', '`']
                .map(|quote| format!("{quote}{}{quote}", item.id))
                .into(),
        };
        let is_there = |text: &String| spellings.iter().any(|spelling| text.contains(spelling));
        self.texts.iter().any(is_there)
    }
}

pub fn is_source_file(path: &Path) -> bool {
    grammar(path).is_some() && path.is_file()
}

fn grammar(path: &Path) -> Option<(SourceLanguage, tree_sitter::Language)> {
    let (language, grammar) = match path.extension()?.to_str()? {
        "py" => (SourceLanguage::Python, tree_sitter_python::LANGUAGE),
        "ts" | "mts" | "cts" => (
            SourceLanguage::Script,
            tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        ),
        "js" | "mjs" | "cjs" | "jsx" | "tsx" => {
            (SourceLanguage::Script, tree_sitter_typescript::LANGUAGE_TSX)
        }
        "rs" => (SourceLanguage::Rust, tree_sitter_rust::LANGUAGE),
        "go" => (SourceLanguage::Go, tree_sitter_go::LANGUAGE),
        _ => return None,
    };
    Some((language, grammar.into()))
}

fn parse(path: &Path) -> Result<File, String> {
    let name = files::shown(path);
    let (language, grammar) = grammar(path)
        .ok_or_else(|| format!("{name} is not Python, TypeScript, JavaScript, Rust or Go"))?;
    let text = read_text(path).map_err(|error| error.to_string())?;
    if text.len() > LARGEST_FILE {
        return Err(format!("{name} is over {} MiB", LARGEST_FILE >> 20));
    }
    let mut parser = tree_sitter::Parser::new();
    parser
        .set_language(&grammar)
        .map_err(|error| error.to_string())?;
    let tree = parser
        .parse(&text, None)
        .ok_or_else(|| format!("{name} could not be parsed"))?;
    Ok(File {
        name,
        language,
        text,
        tree,
    })
}

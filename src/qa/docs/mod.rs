//! Reads what Markdown pages say that a server offers.
//!
//! Docs have no grammar, so the running server anchors the reading. A heading, list item or table
//! row that opens with a running name is an entry, and so are its siblings that look like it.

mod outline;
mod values;
mod wording;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files;
use super::inventory::{Class, Item, ListedItem, Runtime, StatedValues};
use crate::finding::Place;
use crate::text_file::read_text;
use outline::{Block, BlockKind, SpanStyle, text_of};
use wording::{
    ABSENT, ARGUMENTS_LABEL, Head, RESULTS_LABEL, TYPED, URI, WORD, covers, head, is_code_like,
};

/// Pages about other versions than this one.
const OTHER_TIMES: &[&str] = &[
    "change", "history", "release", "migrat", "upgrad", "roadmap", "todo",
];

#[derive(Default)]
pub struct Docs {
    pub entries: Vec<DocumentedItem>,
    pub pages: Vec<(String, String)>,
    pub unread: Vec<String>,
    /// The words of the reference sections, outside their entries.
    asides: Vec<(String, Place)>,
}

pub struct DocumentedItem {
    pub item: Item,
    /// The docs themselves say that it may not be there.
    pub is_conditional: bool,
}

struct DocsPage<'a> {
    file: &'a str,
    blocks: Vec<Block>,
    heads: Vec<Option<Head>>,
    runtime: &'a Runtime,
}

impl Docs {
    pub fn load(paths: &[PathBuf]) -> Self {
        let mut docs = Self::default();
        let is_wanted = |path: &Path| {
            let name = files::name_of(path).to_lowercase();
            [".md", ".mdx", ".markdown"]
                .iter()
                .any(|ending| name.ends_with(ending))
                && !OTHER_TIMES.iter().any(|word| name.starts_with(word))
        };
        for path in files::expand(paths, is_wanted, &mut docs.unread) {
            match read_text(&path) {
                Ok(text) => docs.pages.push((files::shown(&path), text)),
                Err(error) => docs.unread.push(error.to_string()),
            }
        }
        docs
    }

    pub fn find_entries(&mut self, runtime: &Runtime) {
        for (file, text) in &self.pages {
            let blocks = outline::parse(text);
            let heads = blocks
                .iter()
                .map(|block| head(name_cell(&blocks, block)?))
                .collect();
            let page = DocsPage {
                file,
                blocks,
                heads,
                runtime,
            };
            let found = page.identify();
            for (index, block) in page.blocks.iter().enumerate() {
                let is_in_entry = page.ancestors(index).any(|outer| found[outer].is_some());
                if let Some(item) = &found[index] {
                    self.entries.push(page.entry(index, item.clone()));
                }
                if !is_in_entry && (found[index].is_some() || page.section(index).is_some()) {
                    let mut words: Vec<_> = block
                        .spans()
                        .filter(|(style, _)| *style != SpanStyle::Plain)
                        .map(|(_, text)| text.clone())
                        .collect();
                    words.extend(
                        WORD.find_iter(&block.text())
                            .map(|word| word.as_str().to_owned())
                            .filter(|word| is_code_like(word)),
                    );
                    if found[index].is_some() {
                        words = block
                            .cells
                            .iter()
                            .take(1)
                            .flat_map(|cell| wording::listed_names(cell))
                            .collect();
                    }
                    self.asides
                        .extend(words.into_iter().map(|word| (word, page.place(index))));
                }
            }
        }
    }

    pub fn entries_of<'a>(&'a self, running: &'a Item) -> impl Iterator<Item = &'a DocumentedItem> {
        self.entries
            .iter()
            .filter(|entry| describes(&entry.item, running))
    }

    /// Where a reference section names `item` in passing, or by a pattern such as `git_*`.
    pub fn aside_on(&self, item: &Item) -> Option<&Place> {
        let found = self
            .asides
            .iter()
            .find(|(word, _)| word.contains(char::is_alphabetic) && covers(word, &item.id));
        found.map(|(_, place)| place)
    }

    /// Whether `word` is anywhere at all, code blocks included.
    pub fn has_word(&self, word: &str) -> bool {
        let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
        self.pages.iter().any(|(_, text)| {
            let text = text.replace("\\_", "_");
            text.match_indices(word).any(|(at, _)| {
                !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
            })
        })
    }
}

/// A documented URI may be a pattern for running ones, or an example of a running template.
pub fn describes(documented: &Item, running: &Item) -> bool {
    documented.is(running)
        || documented.class == Class::Resource
            && running.class == Class::Resource
            && (covers(&documented.id, &running.id) || covers(&running.id, &documented.id))
}

fn column(blocks: &[Block], row: &Block, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let header = &blocks[row.parent.filter(|_| row.shape == BlockKind::Row)?];
    header
        .cells
        .iter()
        .position(|cell| is_wanted(&text_of(cell).to_lowercase()))
}

fn name_cell<'a>(blocks: &[Block], block: &'a Block) -> Option<&'a outline::Spans> {
    let names = |title: &str| matches!(title.trim_end_matches(" name"), "tool" | "prompt" | "name");
    block
        .cells
        .get(column(blocks, block, names).unwrap_or(0))
        .filter(|_| block.shape != BlockKind::Table)
}

impl DocsPage<'_> {
    fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.blocks[index].parent, |outer| {
            self.blocks[*outer].parent
        })
    }

    fn place(&self, index: usize) -> Place {
        Place {
            file: self.file.into(),
            line: self.blocks[index].line,
        }
    }

    /// The class that the nearest short title above a block names.
    fn section(&self, index: usize) -> Option<Class> {
        self.ancestors(index).find_map(|outer| {
            let block = &self.blocks[outer];
            let title = text_of(block.cells.first()?).to_lowercase();
            let words: HashSet<_> = WORD
                .find_iter(&title)
                .map(|word| word.as_str().trim_end_matches('s'))
                .collect();
            let is_title = block.shape == BlockKind::Heading || words.len() <= 8;
            Class::ALL
                .into_iter()
                .find(|class| is_title && words.contains(class.to_string().as_str()))
        })
    }

    /// Whether the block is right under a title such as "Prompts", and not under "Example prompts".
    fn is_under_title(&self, index: usize) -> bool {
        let heading = self
            .ancestors(index)
            .find(|it| self.blocks[*it].shape == BlockKind::Heading);
        let title = heading
            .map(|it| self.blocks[it].text().to_lowercase())
            .unwrap_or_default();
        let mut words = WORD
            .find_iter(&title)
            .map(|word| word.as_str().trim_end_matches('s'));
        self.ancestors(index)
            .take_while(|it| Some(*it) != heading)
            .all(|it| self.blocks[it].shape != BlockKind::Item)
            && words.all(|word| ["prompt", "available", "mcp", "server"].contains(&word))
    }

    /// For each block, the item that it is the entry of.
    fn identify(&self) -> Vec<Option<Item>> {
        let mut found: Vec<Option<Item>> = Vec::new();
        for index in 0..self.blocks.len() {
            let owner = self
                .ancestors(index)
                .find_map(|outer| self.runtime.find(found[outer].as_ref()?));
            let is_argument = |item: &Item| {
                owner.is_some_and(|owner| {
                    owner.takes_word(&item.id)
                        || !is_code_like(&item.id)
                        || self.blocks[index].shape != BlockKind::Heading
                })
            };
            found.push(self.anchor(index).filter(|item| !is_argument(item)));
        }
        let strays: Vec<_> = (0..found.len())
            .map(|index| self.stray(index, &found))
            .collect();
        found
            .into_iter()
            .zip(strays)
            .map(|(anchor, stray)| anchor.or(stray))
            .collect()
    }

    fn uri(&self, index: usize) -> Option<&str> {
        let block = &self.blocks[index];
        let mut words = block.spans().flat_map(|(style, text)| {
            text.split_whitespace()
                .take(if *style == SpanStyle::Plain { 1 } else { 2 })
        });
        let is_running = |word: &str| {
            self.runtime
                .find(&Item::new(Class::Resource, word))
                .is_some()
        };
        words.find(|word| {
            is_running(word)
                || URI.is_match(word) && word.contains("://") && !word.starts_with("http")
        })
    }

    /// The running item that a block opens with.
    fn anchor(&self, index: usize) -> Option<Item> {
        let (section, block) = (self.section(index), &self.blocks[index]);
        let is_named = |running: &&ListedItem| {
            self.heads[index].as_ref().is_some_and(|head| {
                let is_title = block.shape == BlockKind::Heading && block.rank == 1;
                let is_marked = head.style == SpanStyle::Code || is_code_like(&head.name);
                running.item.id == head.name && (section.is_some() || is_marked && !is_title)
            })
        };
        let named = self
            .runtime
            .offered
            .iter()
            .filter(is_named)
            .min_by_key(|running| Some(running.item.class) != section);
        if let Some(running) = named {
            return Some(Item::new(running.item.class, &running.item.id));
        }
        let mut resources = self
            .runtime
            .offered
            .iter()
            .filter(|running| running.item.class == Class::Resource);
        match self.uri(index).map(|uri| Item::new(Class::Resource, uri)) {
            Some(item) => resources
                .any(|running| describes(&item, &running.item))
                .then_some(item),
            None => {
                let head = self.heads[index]
                    .as_ref()
                    .filter(|_| section == Some(Class::Resource))?;
                let has_uri_below = self.below(index).any(|inner| self.uri(inner).is_some());
                let running = resources
                    .find(|running| running.listing["name"] == head.name && !has_uri_below)?;
                Some(Item::new(Class::Resource, &running.item.id))
            }
        }
    }

    /// An entry for something that does not run.
    fn stray(&self, index: usize, anchors: &[Option<Item>]) -> Option<Item> {
        let (block, section) = (&self.blocks[index], self.section(index));
        if anchors[index].is_some() || self.ancestors(index).any(|outer| anchors[outer].is_some()) {
            return None;
        }
        if section == Some(Class::Resource)
            && block.shape != BlockKind::Paragraph
            && let Some(uri) = self.uri(index)
        {
            return Some(Item::new(Class::Resource, uri));
        }
        let head = self.heads[index]
            .as_ref()
            .filter(|head| head.style != SpanStyle::Struck)?;
        let is_alike = |other: &usize| {
            let sibling = &self.blocks[*other];
            (sibling.parent, sibling.shape, sibling.rank) == (block.parent, block.shape, block.rank)
                && self.heads[*other]
                    .as_ref()
                    .is_some_and(|its| its.style == head.style)
        };
        let siblings: Vec<_> = (0..anchors.len()).filter(is_alike).collect();
        let running: Vec<_> = siblings
            .iter()
            .filter_map(|sibling| anchors[*sibling].as_ref())
            .collect();
        let lists_arguments = self
            .below(index)
            .any(|inner| ARGUMENTS_LABEL.is_match(&self.blocks[inner].text()));
        let class = match running.first() {
            Some(first) if section == Some(first.class) || running.len() * 2 > siblings.len() => {
                first.class
            }
            None if lists_arguments
                && is_code_like(&head.name)
                && head.style == SpanStyle::Code =>
            {
                section?
            }
            // With nothing left to anchor the list, it takes a running item that the page never names.
            None if head.style != SpanStyle::Plain && self.is_under_title(index) => {
                let is_unnamed = |it: &&ListedItem| {
                    self.blocks
                        .iter()
                        .all(|block| !block.text().contains(&it.item.id))
                };
                let mut running = self
                    .runtime
                    .offered
                    .iter()
                    .filter(|it| Some(it.item.class) == section);
                running
                    .find(is_unnamed)
                    .filter(|_| section == Some(Class::Prompt))?
                    .item
                    .class
            }
            _ => return None,
        };
        // "Notes", "Read-only", `API_KEY` and `config.json` sit among entries without being any.
        let shares =
            |test: fn(&str) -> bool| !test(&head.name) || running.iter().any(|item| test(&item.id));
        let is_spelled_alike = shares(|name| name.starts_with(char::is_uppercase))
            && shares(|name| name.contains(['.', '/']));
        let is_argument = self
            .runtime
            .offered
            .iter()
            .any(|running| running.takes_word(&head.name));
        let is_category = self.below(index).any(|inner| anchors[inner].is_some());
        let is_prose =
            block.shape == BlockKind::Paragraph && block.cells.iter().flatten().count() > 1;
        (class != Class::Resource
            && is_spelled_alike
            && !is_argument
            && !is_category
            && !is_prose
            && !TYPED.is_match(&head.rest))
        .then(|| Item::new(class, &head.name))
    }

    fn below(&self, index: usize) -> impl Iterator<Item = usize> {
        let rank = self.blocks[index].rank;
        (index + 1..self.blocks.len()).take_while(move |inner| self.blocks[*inner].rank > rank)
    }

    fn entry(&self, index: usize, item: Item) -> DocumentedItem {
        let block = &self.blocks[index];
        let cell =
            |is_wanted: fn(&str) -> bool| block.cells.get(column(&self.blocks, block, is_wanted)?);
        let head = self.heads[index].as_ref();
        let mut arguments = head
            .and_then(|head| head.parameters.clone())
            .unwrap_or_default();
        arguments.extend(
            cell(|title| ARGUMENTS_LABEL.is_match(title))
                .into_iter()
                .flat_map(|cell| wording::listed_names(cell)),
        );
        arguments.extend(
            self.below(index)
                .flat_map(|inner| self.arguments_at(inner, index)),
        );
        let own_words = head.map(|head| {
            head.rest
                .trim_start_matches([' ', ':', '-', '–', '—'])
                .to_owned()
        });
        let description = cell(|title| title == "description")
            .map(|cell| text_of(cell))
            .or(own_words.filter(|words| !words.is_empty()))
            .or_else(|| Some(self.blocks[self.below(index).next()?].text()));
        let context = [index]
            .into_iter()
            .chain(self.ancestors(index).take(2))
            .chain(self.below(index).take(1));
        DocumentedItem {
            is_conditional: context
                .into_iter()
                .any(|near| ABSENT.is_match(&self.blocks[near].text())),
            item: Item {
                place: Some(self.place(index)),
                description,
                values: self.values_under(index, &item),
                arguments: Some(arguments).filter(|names| !names.is_empty()),
                ..item
            },
        }
    }

    /// What a block says of an argument runs from its name to that of the next.
    fn values_under(&self, entry: usize, item: &Item) -> Vec<StatedValues> {
        let actual = self
            .runtime
            .find(item)
            .map_or(&[][..], |it| &it.item.values);
        let find = |name: &str| {
            actual
                .iter()
                .find(|it| it.argument == name.trim_end_matches('?'))
        };
        let mut all = Vec::new();
        for index in [entry].into_iter().chain(self.below(entry)) {
            let block = &self.blocks[index];
            if self
                .ancestors(index)
                .any(|it| it > entry && RESULTS_LABEL.is_match(&self.blocks[it].text()))
            {
                continue;
            }
            let bar = (SpanStyle::Plain, " | ".to_owned());
            let spans = Vec::from_iter(
                block
                    .cells
                    .iter()
                    .flat_map(|cell| cell.iter().chain([&bar]))
                    .cloned(),
            );
            let named =
                |span: &(SpanStyle, String)| find(&span.1).filter(|_| span.0 == SpanStyle::Code);
            let head = self.heads[index].as_ref().and_then(|head| find(&head.name));
            let default = column(&self.blocks, block, |title| title.starts_with("default"));
            let default = default
                .and_then(|it| block.cells.get(it))
                .filter(|_| head.is_some());
            for (number, part) in spans.chunk_by(|_, next| named(next).is_none()).enumerate() {
                let (argument, words) = match (named(&part[0]), head) {
                    // A block about one argument may mention another.
                    (_, Some(_)) if number > 0 => continue,
                    (Some(argument), _) => (argument, &part[1..]),
                    (None, Some(argument)) => (argument, part),
                    (None, None) => continue,
                };
                all.push(StatedValues {
                    place: Some(self.place(index)),
                    ..values::stated(argument, words, default)
                });
            }
        }
        all
    }

    /// The arguments that one block under an entry names.
    fn arguments_at(&self, index: usize, entry: usize) -> Vec<String> {
        let block = &self.blocks[index];
        let between: Vec<_> = self
            .ancestors(index)
            .take_while(|outer| *outer != entry)
            .map(|outer| &self.blocks[outer])
            .collect();
        if between
            .iter()
            .any(|outer| RESULTS_LABEL.is_match(&outer.text()))
            || block.shape == BlockKind::Table
        {
            return Vec::new();
        }
        let head = self.heads[index].as_ref();
        if ARGUMENTS_LABEL.is_match(&block.text())
            && head.is_none_or(|head| head.style != SpanStyle::Code)
        {
            return block
                .cells
                .iter()
                .flat_map(|cell| wording::listed_names(cell))
                .collect();
        }
        let Some(head) = head.filter(|_| matches!(block.shape, BlockKind::Item | BlockKind::Row))
        else {
            return Vec::new();
        };
        // Under "Input: `items`" come the members of an item, which are no arguments.
        let is_bare_label = |outer: &&Block| {
            ARGUMENTS_LABEL.is_match(&outer.text())
                && outer.spans().all(|(style, _)| *style != SpanStyle::Code)
        };
        let is_labelled = between
            .iter()
            .take(if block.shape == BlockKind::Row { 2 } else { 1 })
            .any(is_bare_label);
        let is_typed = TYPED.is_match(&head.rest)
            && between
                .iter()
                .all(|outer| outer.shape == BlockKind::Paragraph);
        let is_name = head.style == SpanStyle::Code
            || TYPED.is_match(&head.rest)
            || is_code_like(&head.name) && !head.name.starts_with(char::is_uppercase);
        let name = head
            .name
            .split('.')
            .next()
            .filter(|_| is_name && (is_labelled || is_typed));
        name.map(String::from).into_iter().collect()
    }
}

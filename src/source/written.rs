//! A file of the server's own, as its author wrote it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use oxc_span::Span;
use serde_json::Value;

use super::frame::{Act, Clause, Frame, Owner};
use super::lines::{LONGEST_LINE, Lines, Position};
use super::outline::Outline;
use super::types::Types;

/// How many helpers an error is followed into, in all.
const MOST_HELPERS: usize = 32;
const MOST_IMPORTS: usize = 64;

pub struct Written {
    file: String,
    pub lines: Arc<Lines>,
    /// Absent unless it is JavaScript or TypeScript. It is parsed when a frame first leads here.
    outline: Option<OnceLock<Outline>>,
    types: OnceLock<Types>,
}

impl Written {
    pub fn new(file: &str, lines: Arc<Lines>, is_script: bool) -> Self {
        let (file, outline) = (file.into(), is_script.then(OnceLock::new));
        Self {
            file,
            lines,
            outline,
            types: OnceLock::new(),
        }
    }

    fn types(&self) -> &Types {
        (self.types).get_or_init(|| Types::of(&self.file, &self.lines.text))
    }

    /// Those of the answer to a request that is made at `position`. Names are looked up in the files that it imports.
    pub fn types_at(
        self: Arc<Self>,
        position: Position,
        read: impl Fn(&str) -> Option<Arc<Self>>,
    ) -> Vec<Value> {
        let (mut files, mut next) = (vec![self.clone()], 0);
        while let Some(file) = files
            .get(next)
            .filter(|_| files.len() < MOST_IMPORTS)
            .cloned()
        {
            let folder = Path::new(&file.file).parent().unwrap_or(Path::new(""));
            for import in file.types().imports.iter().filter(|it| it.starts_with('.')) {
                let stem = folder.join(import.trim_end_matches(".js").trim_end_matches(".ts"));
                let endings = [".ts", ".d.ts", "/index.ts", "/index.d.ts"];
                let mut names = endings.iter().map(|it| format!("{}{it}", stem.display()));
                let path = names.find_map(|name| Path::new(&name).canonicalize().ok());
                let new = path.and_then(|path| read(path.to_str()?));
                files.extend(new.filter(|new| files.iter().all(|old| old.file != new.file)));
            }
            next += 1;
        }
        let types = Vec::from_iter(files.iter().map(|file| file.types()));
        let byte = self.lines.byte_at(position);
        byte.map_or(Vec::new(), |byte| self.types().given_at(byte, &types))
    }

    fn outline(&self) -> Option<&Outline> {
        Some(
            self.outline
                .as_ref()?
                .get_or_init(|| Outline::of(&self.file, &self.lines.text)),
        )
    }

    /// `function` is the runtime's name for it, which stands where the file has no outline.
    pub fn frame(&self, position: Position, function: &str) -> Frame {
        let (function, act) = match self.outline().zip(self.lines.byte_at(position)) {
            Some((outline, byte)) => {
                // What starts on an indented line is too small a part to name it by.
                let line = self.lines.line(position.0);
                let is_inner = line.starts_with([' ', '\t']) && line.len() <= LONGEST_LINE;
                let limit = self.lines.byte_at((position.0, 1)).filter(|_| is_inner);
                (
                    outline.scope_at(byte, limit.unwrap_or(usize::MAX)),
                    outline.act_at(byte),
                )
            }
            None => (function, Act::Other),
        };
        Frame {
            file: self.file.clone(),
            line: position.0,
            column: position.1,
            function: function.into(),
            text: self.lines.quote(position),
            owner: Owner::Own,
            act,
        }
    }

    /// The clause whose hook has this site. Its helpers may be in any of `others`.
    pub fn clause(&self, site: Position, others: &[Arc<Self>]) -> Option<Clause> {
        let catch = self.outline()?.catch_at(self.lines.byte_at(site)?)?;
        let position = |byte: u32| self.lines.position_of(byte as usize);
        Some(Clause {
            at: self.frame(position(catch.span.start), ""),
            guarded: catch
                .guarded
                .map(|block| position(block.start)..position(block.end)),
            tested: self.tested_in(catch.span, &catch.error, others),
        })
    }

    fn tested_in(&self, body: Span, error: &str, others: &[Arc<Self>]) -> BTreeSet<String> {
        let (mut tested, mut parts, mut next) = (BTreeSet::new(), vec![(self, body, error)], 0);
        while let Some(&(file, span, error)) = parts.get(next).filter(|_| next < MOST_HELPERS) {
            next += 1;
            let Some(outline) = file.outline() else {
                continue;
            };
            tested.extend(outline.mentions_in(span).cloned());
            for call in outline.handovers_in(span).filter(|_| !error.is_empty()) {
                let Some(index) = call.variables.iter().position(|name| name == error) else {
                    continue;
                };
                for name in &call.names {
                    let files = [file]
                        .into_iter()
                        .chain(others.iter().map(|other| &**other));
                    let found = files
                        .filter(|file| file.lines.text.contains(name))
                        .find_map(|file| {
                            let helper = file
                                .outline()?
                                .definitions
                                .iter()
                                .find(|one| one.name == *name)?;
                            let error = helper.parameters.get(index).map_or("", String::as_str);
                            Some((file, helper.span, error))
                        });
                    let is_new = |(file, span, _): &(&Self, Span, &str)| {
                        !parts
                            .iter()
                            .any(|part| part.0.file == file.file && part.1 == *span)
                    };
                    let found = found.filter(is_new);
                    parts.extend(found);
                }
            }
        }
        tested
    }

    /// The text of a line with no spaces, and how many lines above it read the same. Nothing for a minified line.
    pub fn fingerprint(&self, line: usize) -> Option<String> {
        let bare = |line: &str| line.split_whitespace().collect::<String>();
        let lines = || self.lines.text.lines();
        let text = bare(lines().nth(line.checked_sub(1)?)?);
        let above = lines().take(line - 1).filter(|other| bare(other) == text);
        (text.len() <= LONGEST_LINE).then(|| format!("{text} {}", above.count()))
    }
}

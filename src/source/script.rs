//! One text that Node loads: its hooks, its places, and the way from each byte to the written file.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use oxc_ast::AstKind;
use oxc_span::GetSpan;
use regex::Regex;

use super::frame::{Edition, Owner};
use super::hooks::{Hooks, Insertion, Purpose, Shifts};
use super::lines::{Lines, Position};
use super::map::Map;
use super::ownership::Ownership;
use super::parse;
use super::places::{Found, Places};

/// Members that only the SDK's classes set. A minifier keeps their names.
const SDK_MEMBERS: [&str; 5] = [
    "_requestHandlers",
    "_registeredTools",
    "_serverInfo",
    "_readBuffer",
    "_streamMapping",
];

pub struct Script {
    pub file: String,
    pub lines: Arc<Lines>,
    pub owner: Owner,
    pub is_parsed: bool,
    pub places: Arc<Places>,
    /// With the owner of each of its sources, and whether there is a text to show of it.
    map: Option<(Map, Vec<(Owner, bool)>)>,
    /// In a bundle with no map, the parts that are not the server's own, in order.
    parts: Vec<(Range<usize>, Owner)>,
    insertions: Vec<Insertion>,
    /// By edition.
    shifts: [Shifts; 3],
    /// By edition, and by whether Node reads maps.
    texts: [[OnceLock<Option<Arc<str>>>; 2]; 3],
}

/// Where a byte of a script was written.
pub struct Origin<'s> {
    pub file: &'s str,
    pub position: Position,
    pub owner: &'s Owner,
}

impl Script {
    /// The numbers of its clauses start at `first_clause`.
    pub fn new(
        file: &str,
        lines: Arc<Lines>,
        map: Option<(Map, Vec<(Owner, bool)>)>,
        ownership: &Ownership,
        first_clause: u64,
    ) -> Self {
        static DISPATCHES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[hH]andler|\.execute\(").unwrap());
        let (owner, text) = (ownership.of(file, ""), &lines.text);
        let (mut hooks, mut found, mut sdk_classes) =
            (Hooks::new(file, first_clause), Found::default(), Vec::new());
        // Of an SDK, only the files that can run a handler need hooks.
        let is_parsed = (owner == Owner::Own || DISPATCHES.is_match(text))
            && parse::walk(file, text, &mut |node, ancestors| {
                hooks.visit(node, ancestors);
                found.visit(node, ancestors);
                sdk_classes.extend(sdk_class(node, ancestors));
            });
        let mut parts = if map.is_none() {
            commented_parts(text, ownership)
        } else {
            Vec::new()
        };
        // Here a library's code cannot be told from the server's.
        let is_opaque = map.is_none() && parts.is_empty() && !sdk_classes.is_empty();
        if is_opaque {
            sdk_classes.sort_by_key(|class| class.start);
            parts.extend(sdk_classes.into_iter().map(|class| (class, Owner::Sdk)));
        }
        let mut script = Self {
            file: file.into(),
            lines,
            owner,
            is_parsed,
            places: Arc::default(),
            map,
            parts,
            insertions: hooks.finish(),
            shifts: Default::default(),
            texts: Default::default(),
        };
        let mut insertions = std::mem::take(&mut script.insertions);
        insertions.retain(
            |one| match (script.origin_of(one.site).owner, one.purpose) {
                // Libraries try things out in such clauses, and mean to fail.
                (Owner::Own, Purpose::BareCatch) => !is_opaque,
                (Owner::Own, _) | (Owner::Sdk, Purpose::Catch | Purpose::BareCatch) => true,
                _ => false,
            },
        );
        script.shifts = [Edition::Plain, Edition::Probed, Edition::Traced].map(|edition| {
            let present = insertions.iter().filter(|one| one.is_in(edition));
            Shifts::new(present.map(|one| (script.lines.unit_of(one.byte), &*one.text)))
        });
        script.insertions = insertions;
        let is_bundle =
            !script.parts.is_empty() || script.sources().any(|(_, owner)| *owner != Owner::Own);
        let places = found.locate(is_bundle.then_some(file), |byte| {
            let origin = script.origin_of(byte);
            (*origin.owner == Owner::Own).then_some((origin.file, origin.position.0))
        });
        script.places = places.into();
        script
    }

    /// The files that its map names.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Owner)> {
        let all = self
            .map
            .iter()
            .flat_map(|(map, owners)| map.sources.iter().zip(owners));
        all.map(|(source, (owner, _))| (&*source.file, owner))
    }

    /// Whether a loader has compiled it from a file of the same name. Frames then name that file.
    pub fn is_compiled_in_place(&self) -> bool {
        self.sources().any(|(file, _)| file == self.file)
    }

    pub fn has_sdk(&self) -> bool {
        let parts = self.parts.iter().map(|(_, owner)| owner);
        let mut owners = self.sources().map(|(_, owner)| owner).chain(parts);
        self.owner == Owner::Sdk || owners.any(|owner| *owner == Owner::Sdk)
    }

    pub fn origin_of(&self, byte: usize) -> Origin<'_> {
        let (file, position) = (&*self.file, self.lines.position_of(byte));
        let here = |owner| Origin {
            file,
            position,
            owner,
        };
        let Some((map, owners)) = &self.map else {
            let earlier = self.parts.partition_point(|(part, _)| part.start <= byte);
            let part = self.parts[..earlier]
                .last()
                .filter(|(part, _)| part.contains(&byte));
            return here(part.map_or(&self.owner, |(_, owner)| owner));
        };
        // A position with no column is that of its line's first code.
        let indent = self.lines.text[byte..]
            .bytes()
            .take_while(|byte| b" \t".contains(byte));
        let found = map.look_up((position.0, position.1 + indent.count()));
        match found.and_then(|(index, position)| {
            Some((map.sources.get(index)?, owners.get(index)?, position))
        }) {
            // A line that can be shown is worth more than one in a file that was not published.
            Some((_, (owner @ Owner::Own, false), _)) => here(owner),
            Some((source, (owner, _), position)) => Origin {
                file: &source.file,
                position,
                owner,
            },
            None => here(&Owner::Runtime),
        }
    }

    /// The byte that a process means by a position.
    pub fn byte_at(&self, (line, column): Position, edition: Edition) -> Option<usize> {
        let (shifts, start) = (&self.shifts[edition as usize], self.lines.start_of(line)?);
        let unit = shifts.back(
            shifts
                .forward(start)
                .saturating_add(column.saturating_sub(1)),
        );
        self.lines
            .byte_at((line, unit.saturating_sub(start).saturating_add(1)))
    }

    /// The opposite, as an offset of V8's coverage.
    pub fn offset_of(&self, byte: usize, edition: Edition) -> usize {
        self.shifts[edition as usize].forward(self.lines.unit_of(byte) + 1) - 1
    }

    /// Nothing if it has no hook. If Node `reads_maps`, it gets one that allows for the hooks.
    pub fn text(&self, edition: Edition, reads_maps: bool) -> Option<Arc<str>> {
        let make = || {
            let (source, mut text, mut done) = (&self.lines.text, String::new(), 0);
            for insertion in self.insertions.iter().filter(|one| one.is_in(edition)) {
                text.extend([&source[done..insertion.byte], &insertion.text]);
                done = insertion.byte;
            }
            (!text.is_empty()).then_some(())?;
            text.push_str(&source[done..]);
            if let Some((map, _)) = self.map.as_ref().filter(|_| reads_maps) {
                let shifts = &self.shifts[edition as usize];
                text.push_str(
                    &map.as_comment(|(line, column)| match self.lines.start_of(line) {
                        Some(start) => {
                            shifts.forward(start + column - 1) - shifts.forward(start) + 1
                        }
                        None => column,
                    }),
                );
            }
            Some(text.into())
        };
        self.texts[edition as usize][usize::from(reads_maps)]
            .get_or_init(make)
            .clone()
    }
}

/// The class around `node`, if that sets a member of the SDK's.
fn sdk_class(node: AstKind, ancestors: &[AstKind]) -> Option<Range<usize>> {
    /// From a class down to an assignment in its constructor.
    const MOST_LEVELS: usize = 8;
    let is_set = match node {
        AstKind::PropertyDefinition(field) => SDK_MEMBERS
            .iter()
            .any(|name| field.key.is_specific_id(name)),
        AstKind::AssignmentExpression(assignment) => assignment
            .left
            .get_identifier_name()
            .is_some_and(|name| SDK_MEMBERS.contains(&name)),
        _ => false,
    };
    let mut around = ancestors.iter().rev().take(MOST_LEVELS).filter(|_| is_set);
    let class = around
        .find(|node| matches!(node, AstKind::Class(_)))?
        .span();
    Some(class.start as usize..class.end as usize)
}

/// Unless they minify, esbuild and Rolldown put the path of each file in a comment above its code.
fn commented_parts(text: &str, ownership: &Ownership) -> Vec<(Range<usize>, Owner)> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^ {0,2}//(?:#region)? ([!-~]+\.(?:[cm]?[jt]sx?|json))\r?$").unwrap()
    });
    let headings: Vec<_> = HEADING
        .captures_iter(text)
        .filter_map(|found| found.get(1))
        .collect();
    let ends = headings
        .iter()
        .skip(1)
        .map(|next| next.start())
        .chain([text.len()]);
    let parts = headings.iter().zip(ends);
    let parts = parts.map(|(path, end)| (path.start()..end, ownership.of(path.as_str(), "")));
    parts.filter(|(_, owner)| *owner != Owner::Own).collect()
}

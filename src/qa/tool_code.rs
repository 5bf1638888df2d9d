//! Where the source has each tool, and how much of its handler a search reached.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{self, Path, PathBuf};

use super::files;
use super::inventory::Class;
use super::source::{Registration, SourceInventory, is_source_file};
use crate::feedback::{FileCoverage, HandlerCoverage};
use crate::finding::Place;
use crate::source::{RawFrame, Sources};

/// Of the files that ran, the least reached are read.
const MOST_FILES: usize = 200;

/// Where these files and folders register each of the `listed` tools.
pub fn tool_places(sources: &[PathBuf], listed: &BTreeSet<&str>) -> BTreeMap<String, Place> {
    let mut source = SourceInventory::read(sources);
    let file_of = |one: &Registration| one.item.place.as_ref().map(|place| place.file.clone());
    let mut by_file = BTreeMap::<_, BTreeSet<_>>::new();
    for one in (source.registrations.iter()).filter(|one| one.item.class == Class::Tool) {
        let tools = by_file.entry(file_of(one)).or_default();
        tools.insert(one.item.id.clone());
    }
    // A checkout may hold other servers, which share a name or two with this one.
    by_file.retain(|_, tools| {
        let shared = tools.iter().filter(|tool| listed.contains(tool.as_str()));
        4 * shared.count() < tools.len().min(listed.len())
    });
    for found in [&mut source.registrations, &mut source.possible_tools] {
        found.retain(|one| listed.contains(&*one.item.id) && !by_file.contains_key(&file_of(one)));
    }
    places_of(&source)
}

/// A build's output may be among the files. Its places count only where nothing else has the tool, and then by its map.
pub(super) fn places_of(source: &SourceInventory) -> BTreeMap<String, Place> {
    let (tools, sources) = (
        source.tools().map(|registration| &registration.item),
        Sources::default(),
    );
    let mut places = Vec::from_iter(tools.filter_map(|tool| {
        let place = tool.place.clone()?;
        let file = path::absolute(&place.file).ok()?.display().to_string();
        sources.note_entry(&file);
        let raw = RawFrame {
            file,
            line: place.line,
            ..RawFrame::default()
        };
        let frame = sources.resolve(&raw);
        let written = Place {
            file: files::shown(Path::new(&frame.file)),
            line: frame.line,
        };
        Some((frame.file == raw.file, tool.id.clone(), written))
    }));
    places.sort_by_key(|(is_written, ..)| *is_written);
    places
        .into_iter()
        .map(|(_, tool, place)| (tool, place))
        .collect()
}

/// Each tool whose handler is in one of `files`, with the whole path of that, and its lines.
pub fn handlers_in(files: &[PathBuf]) -> Vec<(String, PathBuf, RangeInclusive<u64>)> {
    let of_tool = |Registration { item, handler, .. }: &Registration| {
        let (Place { file, line }, last) = handler.clone()?;
        Some((
            item.id.clone(),
            path::absolute(file).ok()?,
            line as u64..=last as u64,
        ))
    };
    SourceInventory::read(files)
        .tools()
        .filter_map(of_tool)
        .collect()
}

/// The source files that coverage is counted in.
pub fn files_of(covered: &[FileCoverage]) -> Vec<PathBuf> {
    let paths = covered.iter().map(|file| PathBuf::from(&file.path));
    paths
        .filter(|path| is_source_file(path))
        .take(MOST_FILES)
        .collect()
}

/// By tool.
pub fn handler_coverage(covered: &[FileCoverage]) -> BTreeMap<String, HandlerCoverage> {
    let of_tool = |(tool, path, lines): (String, PathBuf, _)| {
        let file = covered.iter().find(|it| path == Path::new(&it.path))?;
        Some((tool, file.of_handler(files::shown(&path), lines)?))
    };
    let handlers = handlers_in(&files_of(covered));
    handlers.into_iter().filter_map(of_tool).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_in_the_output_of_a_build_is_placed_by_its_map() {
        let folder = tempfile::tempdir().unwrap();
        let script = "server.registerTool('ring', {}, () => 1);\n//# sourceMappingURL=door.js.map";
        let map = r#"{"version": 3, "sources": ["door.ts"], "sourcesContent": ["\n\nring"], "mappings": "AAEA"}"#;
        std::fs::write(folder.path().join("door.js"), script).unwrap();
        std::fs::write(folder.path().join("door.js.map"), map).unwrap();
        let place = tool_places(&[folder.path().into()], &["ring"].into())["ring"].to_string();
        assert!(place.ends_with("door.ts:3"), "{place}");
    }

    #[test]
    fn a_tool_is_placed_at_the_call_of_a_helper_unless_the_sdk_is_called_for_it() {
        let folder = tempfile::tempdir().unwrap();
        let script = "add('ring', () => 1);\nadd('knock', () => 2);\n\
            server.registerTool('knock', {}, () => 2);\nprocess.on('exit', () => 3);";
        std::fs::write(folder.path().join("door.js"), script).unwrap();
        let places = tool_places(&[folder.path().into()], &["ring", "knock", "exit"].into());
        let lines: Vec<_> = places
            .iter()
            .map(|(tool, at)| (&tool[..], at.line))
            .collect();
        assert_eq!(lines, [("knock", 3), ("ring", 1)]);
    }

    #[test]
    fn a_tool_is_not_placed_in_another_server_of_the_checkout() {
        let folder = tempfile::tempdir().unwrap();
        let script = ["ring", "dial", "hold", "mute", "redial"]
            .map(|tool| format!("server.registerTool('{tool}', {{}}, () => 1);"));
        std::fs::write(folder.path().join("phone.js"), script.join("\n")).unwrap();
        let placed = |listed: &[&str]| {
            let listed = listed.iter().copied().collect();
            tool_places(&[folder.path().into()], &listed).contains_key("ring")
        };
        assert!(!placed(&["ring", "knock", "open", "shut", "lock"]));
        assert!(placed(&["ring"]), "its other tools may be switched off");
    }
}

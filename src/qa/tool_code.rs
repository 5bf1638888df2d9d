//! Where the source has each tool, and how much of its handler a search reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files;
use super::source::{Registration, SourceInventory, is_source_file};
use crate::feedback::{FileCoverage, HandlerCoverage};
use crate::finding::Place;

/// Of the files that ran, the least reached are read.
const MOST_FILES: usize = 200;

/// Where these files and folders register each tool.
pub fn tool_places(sources: &[PathBuf]) -> BTreeMap<String, Place> {
    places_of(&SourceInventory::read(sources))
}

pub(super) fn places_of(source: &SourceInventory) -> BTreeMap<String, Place> {
    let tools = source.tools().map(|registration| &registration.item);
    tools
        .filter_map(|tool| Some((tool.id.clone(), tool.place.clone()?)))
        .collect()
}

/// By tool. It reads the files that ran, and not those that they were compiled from, whose lines differ.
pub fn handler_coverage(covered: &[FileCoverage]) -> BTreeMap<String, HandlerCoverage> {
    let paths = covered.iter().map(|file| PathBuf::from(&file.path));
    let paths: Vec<_> = paths
        .filter(|path| is_source_file(path))
        .take(MOST_FILES)
        .collect();
    let by_name: BTreeMap<_, _> = covered
        .iter()
        .map(|file| (files::shown(Path::new(&file.path)), file))
        .collect();
    let of_tool = |Registration { item, handler, .. }: &Registration| {
        let (Place { file, line }, last) = handler.clone()?;
        let coverage = by_name
            .get(&file)?
            .of_handler(file, line as u64..=last as u64)?;
        Some((item.id.clone(), coverage))
    };
    SourceInventory::read(&paths)
        .tools()
        .filter_map(of_tool)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_placed_at_the_call_of_a_helper_unless_the_sdk_is_called_for_it() {
        let folder = tempfile::tempdir().unwrap();
        let script = "add('ring', () => 1);\nadd('knock', () => 2);\n\
            server.registerTool('knock', {}, () => 2);\nprocess.on('exit', () => 3);";
        std::fs::write(folder.path().join("door.js"), script).unwrap();
        let places = tool_places(&[folder.path().into()]);
        let lines: Vec<_> = places
            .iter()
            .map(|(tool, at)| (&tool[..], at.line))
            .collect();
        assert_eq!(lines, [("knock", 3), ("ring", 1)]);
    }
}

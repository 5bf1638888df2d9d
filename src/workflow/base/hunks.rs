//! The changed lines of the server's source, and the tools whose handlers hold them.

use std::path::{Component, Path, PathBuf};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::tree::is_dependency_folder;
use crate::qa::{files, is_source_file, tool_code};
use crate::source::{Checkout, CodeChange, Hunk};
use crate::text_file::read_text;

const MOST_FILES: usize = 500;
const MOST_LINES: usize = 20_000;

/// `changed` start at the top of the checkout.
pub fn change_of(checkout: &Checkout, changed: &[PathBuf]) -> CodeChange {
    let is_of_server = |path: &&PathBuf| {
        let (whole, name) = (checkout.at.join(path), files::name_of(path));
        let is_test = name.starts_with("test_")
            || [".test.", ".spec.", "_test.", ".d.ts"]
                .iter()
                .any(|it| name.contains(it));
        let is_foreign = |part: Component| files::FOREIGN.iter().any(|it| part.as_os_str() == *it);
        is_source_file(&whole)
            && !is_test
            && !path.components().any(is_foreign)
            && !whole.ancestors().any(is_dependency_folder)
    };
    let own = Vec::from_iter(changed.iter().filter(is_of_server).take(MOST_FILES));
    let hunks = own
        .iter()
        .flat_map(|path| hunks_of(&checkout.tree.join(path), &checkout.at.join(path)));
    let change = CodeChange::new(hunks.collect());
    let files = Vec::from_iter(own.iter().map(|path| checkout.at.join(path)));
    for (tool, file, lines) in tool_code::handlers_in(&files) {
        for (index, hunk) in change.hunks.iter().enumerate() {
            if file == Path::new(&hunk.file)
                && hunk.lines.start <= *lines.end()
                && hunk.lines.end > *lines.start()
            {
                change.note_reach(&tool, (index, 0));
            }
        }
    }
    change
}

fn hunks_of(old_file: &Path, new_file: &Path) -> Vec<Hunk> {
    let texts = [old_file, new_file].map(|file| read_text(file).unwrap_or_default());
    let [old, new] = texts
        .each_ref()
        .map(|text| Vec::from_iter(text.lines().take(MOST_LINES)));
    let operations = capture_diff_slices(Algorithm::Patience, &old, &new).into_iter();
    let hunk = |(tag, before, now): (DiffTag, std::ops::Range<usize>, std::ops::Range<usize>)| {
        let mut lines = new[now.clone()].iter().chain(&old[before]);
        let first = lines
            .find(|line| !line.trim().is_empty())
            .filter(|_| tag != DiffTag::Equal)?;
        Some(Hunk::new(&new_file.to_string_lossy(), &new, now, first))
    };
    operations
        .map(|it| it.as_tag_tuple())
        .filter_map(hunk)
        .collect()
}

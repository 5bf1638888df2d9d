//! The lines that differ from the base version, and the tools that come nearest to them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const LONGEST_APPROACH: usize = 200;

/// The jobs of a run share it. It is empty unless there is a base.
#[derive(Clone, Default)]
pub struct CodeChange {
    pub hunks: Arc<[Hunk]>,
    focus: Arc<Mutex<Focus>>,
}

/// A run of changed lines in a file of the working tree.
#[derive(Debug)]
pub struct Hunk {
    /// The whole path.
    pub file: String,
    /// Empty where lines were only taken out.
    pub lines: Range<u64>,
    /// The lines that run on the way to it, the nearest first.
    approach: Vec<u64>,
}

#[derive(Default)]
struct Focus {
    /// By hunk, the least distance at which any tool has come by, and the tools that have.
    nearest: BTreeMap<usize, (usize, BTreeSet<String>)>,
    /// Those whose schemas differ, or that are new.
    redeclared: BTreeSet<String>,
    tools: BTreeSet<String>,
}

impl Hunk {
    /// Indentation tells the blocks around it, in any language.
    pub fn new(file: &str, text: &[&str], lines: Range<usize>, first_changed: &str) -> Self {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let (mut level, mut approach) = (indent(first_changed), Vec::new());
        let above = text[..lines.start.min(text.len())].iter().enumerate().rev();
        for (index, line) in above
            .take(LONGEST_APPROACH)
            .filter(|it| !it.1.trim().is_empty())
        {
            if level == 0 {
                break;
            } else if indent(line) <= level {
                level = indent(line);
                approach.push(index as u64 + 1);
            }
        }
        Self {
            file: file.into(),
            lines: lines.start as u64 + 1..lines.end as u64 + 1,
            approach,
        }
    }

    /// Zero for one of its own lines, and nothing for one that is not on the way.
    fn distance_of(&self, file: &str, line: u64) -> Option<usize> {
        match self.lines.contains(&line) {
            _ if file != self.file => None,
            true => Some(0),
            false => Some(self.approach.iter().position(|it| *it == line)? + 1),
        }
    }
}

impl CodeChange {
    pub fn new(hunks: Vec<Hunk>) -> Self {
        Self {
            hunks: hunks.into(),
            focus: Arc::default(),
        }
    }

    fn focus(&self) -> MutexGuard<'_, Focus> {
        self.focus.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The index of each hunk that this line leads to, with the distance.
    pub fn hunks_near(&self, file: &str, line: u64) -> impl Iterator<Item = (usize, usize)> {
        let numbered = self.hunks.iter().enumerate();
        numbered.filter_map(move |(index, hunk)| Some((index, hunk.distance_of(file, line)?)))
    }

    pub fn note_reach(&self, tool: &str, (hunk, distance): (usize, usize)) {
        let focus = &mut *self.focus();
        let nearest = (focus.nearest.entry(hunk)).or_insert((distance, BTreeSet::new()));
        if distance < nearest.0 {
            *nearest = (distance, BTreeSet::new());
        }
        nearest
            .1
            .extend((distance == nearest.0).then(|| tool.to_owned()));
        let all = focus.nearest.values().flat_map(|it| &it.1);
        focus.tools = all.chain(&focus.redeclared).cloned().collect();
    }

    /// With no lines to go by, any other tool may have changed as much, so none gets the focus.
    pub fn note_redeclared(&self, tool: &str) {
        if self.hunks.is_empty() {
            return;
        }
        let focus = &mut *self.focus();
        focus.redeclared.insert(tool.into());
        focus.tools.insert(tool.into());
    }

    /// Those that the budget goes to.
    pub fn tools(&self) -> BTreeSet<String> {
        self.focus().tools.clone()
    }

    pub fn has_tools(&self) -> bool {
        !self.focus().tools.is_empty()
    }

    /// If `tool` is one of them, how many there are.
    pub fn count_with(&self, tool: &str) -> Option<usize> {
        let tools = &self.focus().tools;
        tools.contains(tool).then_some(tools.len())
    }

    /// Nothing if the tool reaches none, or several.
    pub fn only_hunk_of(&self, tool: &str) -> Option<&Hunk> {
        let focus = self.focus();
        let mut own = focus.nearest.iter().filter(|it| it.1.1.contains(tool));
        let first = own.next().filter(|_| own.next().is_none())?;
        self.hunks.get(*first.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_that_comes_nearest_to_a_change_has_the_focus() {
        let text = "def call(name):\n  if name == 'a':\n    one()\n  if name == 'b':\n    two()\n    three()";
        let lines = Vec::from_iter(text.lines());
        let change = CodeChange::new(vec![Hunk::new("f", &lines, 5..6, lines[5])]);
        let reach =
            |tool, line| (change.hunks_near("f", line)).for_each(|it| change.note_reach(tool, it));
        reach("a", 3);
        assert!(!change.has_tools());
        reach("a", 2);
        reach("b", 5);
        reach("c", 4);
        assert_eq!(change.tools(), ["b".to_owned()].into());
        assert_eq!(change.only_hunk_of("b").unwrap().lines, 6..7);
    }
}

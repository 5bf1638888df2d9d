//! The cases that every run should try, in order: for a tool, first the calls that are likeliest to work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::search::Search;
use super::share::Share;
use super::work::{Stage, Turn, Work};
use crate::case::Case;
use crate::exec::{Halt, Placement};
use crate::generate::guided::graft;
use crate::generate::{Family, Topic};
use crate::settings::Part;

/// So many of a tool's boundaries belong to the first pass, and so many on a large server.
const LIKELIEST: (usize, usize) = (16, 6);
/// Each family's first boundaries are its plainest cases, which every job needs to build on.
const FOR_EVERY_JOB: usize = 2;
const TOOL_TURN: Duration = Duration::from_millis(10);

/// A family of cases, and the indices of the eras in which they mean the same.
#[derive(Clone)]
pub struct SharedFamily {
    pub family: Arc<Family>,
    pub eras: Vec<usize>,
}

pub struct Boundaries {
    shared: SharedFamily,
    part: Part,
    /// The bytes that it may hold. All boundaries of a thousand tools would take gigabytes.
    room: usize,
    at_hand: VecDeque<Arc<Case>>,
    /// Where the rest of them start, if there are more.
    resume_at: Option<usize>,
    /// Nothing until its first turn, then how many of the plausible calls are left.
    working_calls: Option<usize>,
    played: usize,
    likeliest: usize,
    /// Whether its tool's boundaries have gone through a recipe.
    has_recipe: bool,
}

impl Boundaries {
    pub fn new(shared: SharedFamily, share: &Share, room: usize) -> Self {
        Self {
            part: shared
                .family
                .tool()
                .map_or(share.of_server, |_| share.of_tool),
            likeliest: if share.has_many_tools {
                LIKELIEST.1
            } else {
                LIKELIEST.0
            },
            shared,
            room,
            at_hand: VecDeque::new(),
            resume_at: Some(0),
            working_calls: None,
            played: 0,
            has_recipe: false,
        }
    }

    /// Makes the boundaries anew, and keeps the next few.
    fn restock(&mut self, start: usize) {
        let (all, mut room) = (self.shared.family.boundaries().into_iter(), self.room);
        for (index, case) in all.enumerate().skip(start) {
            if room == 0 {
                self.resume_at = Some(index);
                break;
            } else if index < FOR_EVERY_JOB || self.part.has(index) {
                room = room.saturating_sub(case.footprint());
                self.at_hand.push_back(case.into());
            }
        }
    }
}

impl Stage for Boundaries {
    fn tool(&self) -> Option<&str> {
        self.shared.family.tool()
    }

    fn work(&self) -> Work {
        match self.shared.family.topic() {
            Topic::Tool if self.working_calls != Some(0) => Work::WorkingCalls,
            Topic::Tool if self.played < self.likeliest => Work::FirstBoundaries,
            topic => Work::Boundaries(topic),
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        if !self.shared.eras.contains(&search.era) {
            return Ok(Turn::Idle);
        }
        let working_calls = *self.working_calls.get_or_insert_with(|| {
            let family = &self.shared.family;
            let stored = family
                .tool()
                .and_then(|tool| search.sink.recipe_in(search.era(), tool));
            let calls = stored.into_iter().chain(family.working_calls());
            self.at_hand.extend(calls.map(Arc::new));
            self.at_hand.len()
        });
        let knowledge = &search.feedback.knowledge;
        let tool = self.shared.family.tool().filter(|_| working_calls == 0);
        let has_recipe = tool.is_some_and(|tool| knowledge.learned_recipe(tool).is_some());
        // The boundaries so far went with calls that the tool refused anyway.
        if has_recipe && !std::mem::replace(&mut self.has_recipe, true) {
            (self.at_hand, self.resume_at, self.played) = (VecDeque::new(), Some(0), 0);
        }
        if let Some(start) = self.resume_at.take_if(|_| self.at_hand.is_empty()) {
            self.restock(start);
        }
        let revision = search.era().revision();
        let in_this_era = |case: Arc<Case>| Case {
            revision,
            ..Arc::unwrap_or_clone(case)
        };
        if self.work() == Work::Boundaries(Topic::Tool) && !has_recipe {
            let at_hand = std::iter::from_fn(|| self.at_hand.pop_front());
            let played = search
                .evaluate_all(&mut at_hand.map(|case| in_this_era(case).into()), TOOL_TURN)?;
            played
                .untried
                .into_iter()
                .rev()
                .for_each(|case| self.at_hand.push_front(case));
        } else if let Some(mut case) = self.at_hand.front().cloned().map(in_this_era) {
            if let ([call], true) = (&case.steps[..], has_recipe)
                && let Some(steps) = search.entropy.draw(|u| graft::grafted(knowledge, call, u))
            {
                case.steps = steps;
            }
            let placement = match self.shared.family.topic().reaches_own_code() {
                true => Placement::Search,
                false => search.aside(&case),
            };
            search.evaluate(case, placement)?;
            self.at_hand.pop_front();
            self.played += usize::from(working_calls == 0);
            // Until the API has a good answer, the other plausible calls would only meet its 404.
            let tool = self.shared.family.tool();
            let is_at_api = tool.is_some_and(|tool| search.feedback.calls_api(tool));
            self.working_calls = Some(working_calls.saturating_sub(1) * usize::from(!is_at_api));
        }
        let is_done = self.at_hand.is_empty() && self.resume_at.is_none();
        Ok(if is_done { Turn::Done } else { Turn::Worked })
    }
}

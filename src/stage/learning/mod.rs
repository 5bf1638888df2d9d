//! Learns a good answer for each endpoint that no description covers, and then varies it.
//!
//! A fault behind a guessed answer is only a doubt. This stage plays it again with answers that say why it counts.

mod attempts;
mod doubts;
mod draft;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::search::Search;
use super::share::Share;
use super::work::{Stage, Turn, Work};
use crate::exec::Halt;
use crate::generate::upstream::learned::{MemberUse, Variation};
use attempts::{Attempts, Progress};
use doubts::{Change, settle};
use draft::Draft;

pub struct ApiLearning {
    share: Share,
    /// How many routes have been looked at.
    routes: usize,
    /// By handler.
    drafts: BTreeMap<String, Draft>,
    /// Those that follow reads and complaints come before those that can only guess.
    directed: VecDeque<Attempts>,
    blind: VecDeque<Attempts>,
    /// The routes of other jobs' tools, which wait for what those learn.
    foreign: Vec<usize>,
    /// The handlers whose variations have been listed.
    varied: Vec<String>,
    variations: VecDeque<(String, Change)>,
    absences: Vec<Absence>,
    has_later_work: bool,
}

/// A member that a handler uses, to be left out once another handler is seen to use it too.
struct Absence {
    handler: String,
    change: Change,
    member: Arc<MemberUse>,
    /// The handler has failed without it, which is a fault if another can do without.
    has_failed: bool,
}

impl ApiLearning {
    pub fn new(share: Share) -> Self {
        Self {
            share,
            foreign: Vec::new(),
            routes: 0,
            drafts: BTreeMap::new(),
            directed: VecDeque::new(),
            blind: VecDeque::new(),
            varied: Vec::new(),
            variations: VecDeque::new(),
            absences: Vec::new(),
            has_later_work: false,
        }
    }

    fn take_in_routes(&mut self, search: &Search) {
        let routes = &search.feedback.upstream.routes;
        let known = std::mem::replace(&mut self.routes, routes.len());
        let new = routes.iter().enumerate().skip(known);
        for (index, route) in new.filter(|(_, route)| route.first_guess.is_some()) {
            let draft = (self.drafts.entry(route.handler.clone()))
                .or_insert_with(|| Draft::new(&route.handler));
            let mut waiting = self.directed.iter().chain(&self.blind);
            if !self.share.owns(&route.handler) {
                self.foreign.push(index);
            } else if draft.endpoint(&route.to).is_none() && !waiting.any(|one| one.is_for(route)) {
                self.directed.push_back(Attempts::new(route));
            }
        }
    }

    fn adopt_what_others_learned(&mut self, search: &mut Search) {
        for index in std::mem::take(&mut self.foreign) {
            let route = &search.feedback.upstream.routes[index];
            let draft = self.drafts.get_mut(&route.handler);
            match draft.filter(|_| search.settings.learned_api.knows(&route.to)) {
                Some(draft) => {
                    draft.catch_up(search);
                    draft.adopt(search);
                }
                None => self.foreign.push(index),
            }
        }
    }

    fn attempt(&mut self, search: &mut Search, mut attempts: Attempts) -> Result<(), Halt> {
        let Some(draft) = self.drafts.get_mut(&attempts.handler) else {
            return Ok(());
        };
        match attempts.advance(draft, search)? {
            Progress::Directed => self.directed.push_front(attempts),
            Progress::Blind => self.blind.push_back(attempts),
            Progress::Over => {}
        }
        Ok(())
    }

    /// Jobs start at different places, so that each gains from what the others have learned.
    fn next_attempts(&mut self) -> Option<Attempts> {
        let is_begun = self.directed.front().is_some_and(Attempts::has_begun);
        let own = self.directed.len() * self.share.of_tool.index / self.share.of_tool.count;
        (self.directed.remove(if is_begun { 0 } else { own })).or_else(|| self.blind.pop_front())
    }

    /// Lists the variations of a handler that has come to work, whichever stage got it there.
    fn review_next(&mut self, search: &mut Search) -> Result<bool, Halt> {
        let knowledge = &search.feedback.knowledge;
        let mut all = self.drafts.iter_mut();
        let Some((handler, draft)) = all.find(|(handler, draft)| {
            (draft.working_steps.is_some() || knowledge.has_working_call(handler))
                && !self.varied.contains(handler)
                && self.share.owns(handler)
        }) else {
            return Ok(false);
        };
        self.varied.push(handler.clone());
        let steps = (draft.working_steps.clone()).or_else(|| knowledge.working_steps(handler));
        draft.complete(search, &steps.unwrap_or_default())?;
        for endpoint in draft.endpoints.iter().filter(|one| one.text.is_none()) {
            let change = |variation| (handler.clone(), Change(endpoint.to.clone(), variation));
            let own = Variation::all_of(&endpoint.shape).into_iter();
            self.variations.extend(own.map(change));
        }
        for (to, path) in draft.used_members() {
            let uses = &search.settings.learned_api.uses;
            self.absences.push(Absence {
                handler: handler.clone(),
                member: uses.add((to.clone(), path.clone()), handler),
                change: Change(to, Variation::without(path)),
                has_failed: false,
            });
        }
        Ok(true)
    }

    /// Blames the tools that fail without a member which another tool uses too, and can do without.
    fn compare_next_guard(&mut self, search: &mut Search) -> Result<bool, Halt> {
        let is_due =
            |it: &Absence| it.member.is_guarded() || (it.member.is_shared() && !it.has_failed);
        let Some(index) = self.absences.iter().position(is_due) else {
            return Ok(false);
        };
        let mut absence = self.absences.remove(index);
        if absence.has_failed {
            self.variations
                .push_front((absence.handler, absence.change));
            return Ok(true);
        }
        match self.drafts[&absence.handler].play_changed(search, &absence.change)? {
            Some(trial) if !trial.judgement.doubted.is_empty() => {
                absence.has_failed = true;
                self.absences.push(absence);
            }
            Some(trial) if trial.has_succeeded() => absence.member.note_guard(),
            _ => {}
        }
        Ok(true)
    }

    /// A group that sets off a fault is halved, until one part is left to blame.
    fn vary(&mut self, search: &mut Search, handler: String, change: Change) -> Result<(), Halt> {
        let Some(draft) = self.drafts.get_mut(&handler) else {
            return Ok(());
        };
        let trial = draft.play_changed(search, &change)?;
        let mut doubted = trial.iter().flat_map(|one| &one.judgement.doubted);
        if doubted.all(|one| search.feedback.upstream.doubts.is_settled(one)) {
            return Ok(());
        }
        let Change(to, variation) = &change;
        if variation.paths.len() > 1 {
            for half in variation.halves() {
                let half = Change(to.clone(), half);
                self.variations.push_front((handler.clone(), half));
            }
            return Ok(());
        }
        let steps = draft.working_steps.clone().unwrap_or_default();
        settle(search, draft, &steps, Some(&change))
    }

    fn later_work(&mut self, search: &mut Search) -> Result<bool, Halt> {
        if let Some(steps) = search.feedback.upstream.doubts.take() {
            let handler = steps.last().and_then(|step| step.handler());
            if let Some(draft) = handler.and_then(|handler| self.drafts.get_mut(handler)) {
                settle(search, draft, &steps, None)?;
            }
        } else if let Some((handler, change)) = self.variations.pop_front() {
            self.vary(search, handler, change)?;
        } else {
            self.adopt_what_others_learned(search);
            return Ok(self.review_next(search)? || self.compare_next_guard(search)?);
        }
        Ok(true)
    }
}

impl Stage for ApiLearning {
    fn work(&self) -> Work {
        match () {
            () if !self.directed.is_empty() => Work::LearningAnswers,
            () if !self.blind.is_empty() => Work::GuessingAnswers,
            () if self.has_later_work => Work::VaryingAnswers,
            () => Work::AwaitingEndpoints,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.take_in_routes(search);
        let has_worked = match self.next_attempts() {
            Some(attempts) => self.attempt(search, attempts).map(|()| true)?,
            None => self.later_work(search)?,
        };
        self.has_later_work = has_worked;
        self.take_in_routes(search);
        Ok(if has_worked { Turn::Worked } else { Turn::Idle })
    }
}

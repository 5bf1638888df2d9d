//! The answers that one handler gets while they are being learned, and the plays that add to them.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::doubts::Change;
use crate::case::Step;
use crate::case::activity::{Activity, ActivityKind, ReadKind};
use crate::case::answer::{Answer, path_fits};
use crate::check::Trial;
use crate::exec::{Halt, Placement, Start};
use crate::generate::complaints::complaints_in;
use crate::generate::upstream::learned::{Endpoint, Evidence, Path, Shape};
use crate::source::Edition;
use crate::stage::search::Search;

const MOST_READS: usize = 4000;
const LONGEST_MESSAGE: usize = 64 << 10;

pub struct Draft {
    handler: String,
    pub endpoints: Vec<Endpoint>,
    /// Those with which it last worked, and the steps that it worked with.
    proved: Vec<Endpoint>,
    pub working_steps: Option<Vec<Step>>,
    /// Of the last traced play. Nothing if no probe saw an answer being parsed.
    pub reads: Option<Vec<Read>>,
    /// By endpoint, the members that it has used, and not just passed on.
    used: BTreeSet<(String, Path)>,
    has_been_traced: bool,
}

pub struct Read {
    pub to: String,
    pub path: Path,
}

/// The same in every play, since a server may read an answer that it has kept.
fn mark_of(to: &str) -> usize {
    let mut hasher = DefaultHasher::new();
    to.hash(&mut hasher);
    hasher.finish() as u32 as usize >> 4
}

pub fn can_trace(search: &Search) -> bool {
    search.settings.can_probe() && search.feedback.is_watched && !search.feedback.is_untraceable
}

impl Draft {
    pub fn new(handler: &str) -> Self {
        Self {
            handler: handler.into(),
            endpoints: Vec::new(),
            proved: Vec::new(),
            working_steps: None,
            reads: None,
            used: BTreeSet::new(),
            has_been_traced: false,
        }
    }

    pub fn endpoint(&self, to: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|one| one.to == to)
    }

    /// Adds the endpoints that the handler has called since. Says whether any was new, and if so whether all were known.
    pub fn catch_up(&mut self, search: &Search) -> Option<bool> {
        let (mut are_known, upstream) = (None, &search.feedback.upstream);
        for route in upstream
            .routes
            .iter()
            .filter(|it| it.handler == self.handler)
        {
            let guess = route.first_guess.as_ref();
            if let Some(guess) = guess.filter(|_| self.endpoint(&route.to).is_none()) {
                let known = search.settings.learned_api.get(&route.to);
                are_known = Some(are_known.unwrap_or(true) && known.is_some());
                // Each tool may ask one GraphQL endpoint for other members.
                let mut endpoint = known.unwrap_or_else(|| guess.clone());
                let learned = std::mem::replace(&mut endpoint.shape, guess.shape.clone());
                endpoint.shape.absorb(learned);
                self.endpoints.push(endpoint);
            }
        }
        are_known
    }

    /// The last of `steps` gets the answers of this draft, but for the endpoints that it has a failure for.
    pub fn answered(
        &self,
        search: &Search,
        steps: &[Step],
        change: Option<&Change>,
        answers_of: impl Fn(&Endpoint) -> Vec<Answer>,
    ) -> Vec<Step> {
        let mut steps = steps.to_vec();
        if let Some(last) = steps.last_mut() {
            let own = Vec::from_iter(last.upstream_answers().cloned());
            let is_open = |it: &&Endpoint| own.iter().all(|one| one.to.as_ref() != Some(&it.to));
            let learned = self
                .endpoints
                .iter()
                .rev()
                .filter(is_open)
                .flat_map(answers_of);
            let changed = learned.map(|answer| match change {
                Some(Change(to, how)) if answer.to.as_ref() == Some(to) => how.applied_to(&answer),
                _ => answer,
            });
            let all = own.iter().cloned().chain(changed).collect();
            last.delivery.upstream = Some(search.feedback.upstream.script(&self.handler, all));
        }
        steps
    }

    /// Plays on the traced process, and says whether that has changed an answer. Nothing of it is judged or counted.
    pub fn trace(
        &mut self,
        search: &mut Search,
        steps: &[Step],
        change: Option<&Change>,
    ) -> Result<bool, Halt> {
        let marked = |it: &Endpoint| it.traced_answers(mark_of(&it.to));
        let case = search.case(self.answered(search, steps, change, marked));
        let case = search.feedback.before(Arc::new(case));
        if search.sink.is_barred(&case) {
            return Ok(false);
        }
        let mode = search.mode(Placement::Reuse(Start::Reading));
        let execution = search.executor.run(&case, mode)?;
        search.feedback.is_untraceable |= execution.transcript.failed_to_open();
        search.feedback.upstream.learn(&case, &execution.transcript);
        let before = Vec::from_iter(self.endpoints.iter().map(Endpoint::answers));
        self.take_in_reads(&execution.activities);
        self.take_in_types(search, &execution.activities);
        self.has_been_traced = true;
        Ok(!self.endpoints.iter().map(Endpoint::answers).eq(before))
    }

    fn take_in_reads(&mut self, activities: &[Activity]) {
        let (mut reads, mut has_parsed) = (Vec::new(), false);
        let all = activities.iter().filter_map(|one| one.read.as_ref());
        for read in all.take(MOST_READS) {
            let mut all = self.endpoints.iter_mut();
            let Some(endpoint) = all.find(|one| mark_of(&one.to) == read.answer) else {
                continue;
            };
            let steps = read.path.iter().map(|step| step.as_str().map(String::from));
            let (to, path) = (endpoint.to.clone(), Path::from_iter(steps));
            match (read.kind, read.value.as_str()) {
                (ReadKind::Parsed, _) => has_parsed = true,
                (ReadKind::Header, Some(name)) => endpoint.want_header(name),
                (kind, _) => {
                    endpoint.shape.note_read(&path, kind, &read.value);
                    let end = path.len() + usize::from(kind == ReadKind::As);
                    let members = (1..end).filter(|length| path[length - 1].is_some());
                    (self.used).extend(members.map(|length| (to.clone(), path[..length].into())));
                    reads.push(Read { to, path });
                }
            }
        }
        self.reads = has_parsed.then_some(reads);
    }

    /// TypeScript's types are gone at run time, so they are read where the request is made.
    fn take_in_types(&mut self, search: &Search, activities: &[Activity]) {
        let sources = search.settings.sources.in_edition(Edition::Traced);
        for request in activities
            .iter()
            .filter(|it| it.kind == ActivityKind::Request)
        {
            let target = request.text.split('?').next().unwrap_or_default();
            let rest = target.split_once("//").map_or(target, |cut| cut.1);
            let path = &rest[rest.find('/').unwrap_or(rest.len())..];
            let open = self
                .endpoints
                .iter_mut()
                .filter(|it| !it.shape.is_declared());
            for endpoint in open.filter(|it| path_fits(it.path(), path)) {
                let reads = self
                    .reads
                    .iter()
                    .flatten()
                    .filter(|it| it.to == endpoint.to);
                let frames = request.frames.iter().map(|raw| sources.resolve(raw));
                let schemas = frames.flat_map(|frame| sources.types_at(&frame));
                let mut shapes = schemas.map(|it| Shape::of_schema(&it, Evidence::DeclaredType));
                // A function may make several requests, so a type has to have all that was read.
                let has_all = |shape: &Shape| {
                    let mut tops = reads.clone().filter_map(|it| it.path.get(..1)).peekable();
                    tops.peek().is_some() && tops.all(|top| shape.at(top).is_some())
                };
                shapes
                    .find(has_all)
                    .into_iter()
                    .for_each(|shape| endpoint.shape.absorb(shape));
            }
        }
    }

    /// Makes its answers the handler's usual ones, and plays `steps` with them.
    pub fn play(&mut self, search: &mut Search, steps: &[Step]) -> Result<Option<Trial>, Halt> {
        self.adopt(search);
        let trial = play_quietly(search, steps.into())?;
        if trial.as_ref().is_some_and(Trial::has_succeeded) {
            self.working_steps = Some(steps.into());
            self.proved.clone_from(&self.endpoints);
            let served = trial.iter().flat_map(|one| &one.transcript().upstream);
            let own = served.filter(|call| !call.is_named_in(steps));
            for answer in own.filter_map(|call| call.answer()) {
                let endpoint = answer.to.as_ref().and_then(|to| self.endpoint(to));
                endpoint.inspect(|one| search.settings.learned_api.keep((*one).clone()));
            }
        }
        Ok(trial)
    }

    pub fn play_changed(
        &self,
        search: &mut Search,
        change: &Change,
    ) -> Result<Option<Trial>, Halt> {
        let Some(steps) = &self.working_steps else {
            return Ok(None);
        };
        let steps = self.answered(search, steps, Some(change), Endpoint::answers);
        play_quietly(search, steps)
    }

    pub fn adopt(&self, search: &mut Search) {
        let answers = self.endpoints.iter().rev().flat_map(Endpoint::answers);
        let upstream = &mut search.feedback.upstream;
        upstream.adopt_learned(&self.handler, answers.collect());
    }

    /// Goes back to the answers that it last worked with, or else to `otherwise`.
    pub fn fall_back(&mut self, search: &mut Search, otherwise: Vec<Endpoint>) {
        self.endpoints = match self.working_steps {
            Some(_) => self.proved.clone(),
            None => otherwise,
        };
        self.adopt(search);
    }

    /// Adds what the handler reads with `steps`, if it works with that too.
    pub fn complete(&mut self, search: &mut Search, steps: &[Step]) -> Result<(), Halt> {
        let before = self.endpoints.clone();
        if self.working_steps.is_none() {
            self.play(search, steps)?;
        }
        if can_trace(search) && !self.has_been_traced {
            self.trace(search, steps, None)?;
            self.play(search, steps)?;
        }
        self.fall_back(search, before);
        Ok(())
    }

    /// The endpoint that answered last in `trial`.
    pub fn last_served(&self, trial: &Trial) -> Option<usize> {
        let mut answers = trial.transcript().upstream.iter().rev();
        answers.find_map(|call| {
            let to = call.answer().filter(|one| one.invented)?.to.as_ref()?;
            self.endpoints.iter().position(|one| one.to == *to)
        })
    }

    /// Takes in the server's complaints about its answers, and says whether they have changed one.
    pub fn heed(&mut self, trial: &Trial) -> bool {
        let Some(index) = self.last_served(trial) else {
            return false;
        };
        let (endpoint, transcript) = (&mut self.endpoints[index], trial.transcript());
        let before = endpoint.answers();
        let exceptions = &trial.execution.events.exceptions;
        let said = [message_of(trial), &transcript.stderr].into_iter();
        let said = said.chain(exceptions.iter().map(|one| &*one.message));
        let mut lists = said.map(|text| &text[..text.floor_char_boundary(LONGEST_MESSAGE)]);
        let complaints = lists.find_map(|it| Some(complaints_in(it)).filter(|it| !it.is_empty()));
        for complaint in complaints.iter().flatten() {
            endpoint.shape.note_complaint(complaint);
        }
        // Python's `headers["name"]`.
        let keys = exceptions.iter().filter(|one| one.is_of_class("KeyError"));
        keys.for_each(|one| endpoint.want_header(one.message.trim_matches('\'')));
        let asked = transcript.upstream.iter().map(|call| call.left_out);
        endpoint.ends_with_empty_page |= asked.sum::<u64>() > 0;
        endpoint.answers() != before
    }

    pub fn used_members(&self) -> Vec<(String, Path)> {
        let is_undeclared = |(to, path): &&(String, Path)| {
            let part = self.endpoint(to).and_then(|one| one.shape.at(path));
            part.is_some_and(|part| !part.is_declared())
        };
        self.used.iter().filter(is_undeclared).cloned().collect()
    }
}

/// What the server said to the last step.
pub fn message_of(trial: &Trial) -> &str {
    let transcript = trial.transcript();
    let sent = transcript
        .exchanges
        .iter()
        .rfind(|one| one.step().is_some());
    let reply = sent.and_then(|sent| transcript.last_reply_to(sent));
    reply.map_or("", |reply| reply.gist())
}

/// The caller sees to any doubt that it raises.
pub fn play_quietly(search: &mut Search, steps: Vec<Step>) -> Result<Option<Trial>, Halt> {
    search.feedback.upstream.doubts.is_paused = true;
    let trial = search.evaluate(search.case(steps), Placement::Search);
    search.feedback.upstream.doubts.is_paused = false;
    trial
}

//! Chooses what to try next for the tools that have no recipe, and learns from the answers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use arbitrary::Unstructured;

use super::attempt::ClosestCall;
use super::documented::Documented;
use super::progress::{Progress, Purpose, Try};
use crate::case::Step;
use crate::case::transcript::Transcript;
use crate::generate::choices::Choose;
use crate::generate::guided::knowledge::Knowledge;
use crate::generate::guided::known_tool::Refusal;

pub struct Solver {
    /// In the order of the knowledge's tools.
    tools: Vec<Progress>,
    documented: Arc<Documented>,
    /// Another job solves these. Their recipes are only checked.
    foreign: Arc<HashSet<String>>,
    /// By the shape of an answer, the tool that gave it first.
    first_to_say: HashMap<u64, usize>,
}

/// What a try has taught about its tool.
pub struct Lesson {
    pub tool: String,
    /// A chain that works, and whether it is the tool's final recipe. Nothing for a call that any run would make.
    pub recipe: Option<(Vec<Step>, bool)>,
    /// Whether the try was a success of what is now the tool's recipe.
    pub has_played_recipe: bool,
    pub closest: Option<ClosestCall>,
}

impl Solver {
    pub fn new(documented: Arc<Documented>, foreign: Arc<HashSet<String>>) -> Self {
        Self {
            tools: Vec::new(),
            documented,
            foreign,
            first_to_say: HashMap::new(),
        }
    }

    /// Whether there is a tool whose answers still change, or that may gain from a new recipe of another.
    pub fn is_promising(&self, knowledge: &Knowledge) -> bool {
        let working = knowledge.recipes().count();
        let all = knowledge.tools.iter().zip(&self.tools);
        let mut all = all.filter(|(known, _)| !self.foreign.contains(&known.tool.name));
        self.tools.len() < knowledge.tools.len()
            || all.any(|(known, progress)| progress.is_promising(known, working))
    }

    /// Nothing if every tool has its recipe. `stored` gives that of an earlier run, or of another job.
    pub fn next(
        &mut self,
        knowledge: &Knowledge,
        stored: &dyn Fn(&str) -> Option<Vec<Step>>,
        u: &mut Unstructured,
    ) -> Option<Try> {
        self.tools
            .resize_with(knowledge.tools.len(), Progress::default);
        let pairs = knowledge.tools.iter().zip(&mut self.tools).enumerate();
        // What works is settled first, as the other tools build on it.
        for (index, (known, progress)) in pairs {
            if let Some((purpose, chain)) = progress.next_check(known, stored) {
                return progress.begin(knowledge, (index, purpose), vec![chain], u);
            }
        }
        let working = knowledge.recipes().count();
        let pairs = knowledge.tools.iter().zip(&mut self.tools).enumerate();
        let (index, (known, progress)) = pairs
            .filter(|(_, (known, _))| known.recipe.is_none() && !known.tool.needs_task)
            .filter(|(_, (known, _))| !self.foreign.contains(&known.tool.name))
            .min_by_key(|(_, (known, progress))| progress.place_in_line(known, working))?;
        progress.catch_up(known, working);
        let is_random = !progress.is_promising(known, working) && u.percent(30);
        let directed = (!is_random).then(|| progress.repairs(knowledge, known, &self.documented));
        let (parent, chains) = (directed.flatten())
            .unwrap_or_else(|| progress.random_chains(knowledge, known, stored, u));
        progress.count_case();
        progress.begin(knowledge, (index, Purpose::Repair(parent)), chains, u)
    }

    /// `transcript` is nothing if the case was not played, or must not be learned from.
    pub fn learn(
        &mut self,
        knowledge: &mut Knowledge,
        tried: Try,
        transcript: Option<&Transcript>,
        (cost, has_new_coverage): (Duration, bool),
    ) -> Lesson {
        let (known, progress) = (
            &mut knowledge.tools[tried.tool],
            &mut self.tools[tried.tool],
        );
        progress.charge(cost);
        let answer = |step: usize| {
            let mut all = transcript?.exchanges.iter();
            let sent = all.find(|sent| sent.step() == Some(step))?;
            Some((sent, transcript?.last_reply_to(sent)?))
        };
        let has_worked = |sent| transcript.is_some_and(|played| played.has_worked(sent));
        let is_set_up = (0..tried.setup_length)
            .all(|step| answer(step).is_some_and(|(sent, _)| has_worked(sent)));
        let answers = (tried.setup_length..).map(answer).zip(tried.chains);
        let (mut working, mut has_news) = (None, false);
        let before = progress.furthest().map_or(1.0, |best| best.promise);
        for (answer, chain) in answers.filter(|_| is_set_up) {
            match (answer, tried.purpose) {
                (Some((sent, _)), _) if has_worked(sent) => {
                    working = Some(chain);
                    break;
                }
                (None, _) | (_, Purpose::Shortening) => {}
                (Some((sent, reply)), purpose) => {
                    let parent = match purpose {
                        Purpose::Repair(parent) => parent,
                        _ => None,
                    };
                    let refusal = Refusal::of(sent, reply);
                    let is_new = progress.add_attempt(&chain, &refusal, parent, false);
                    has_news |= is_new;
                    // What many tools say is a check at their door, and no step towards this one's work.
                    if let Some(attempt) = progress.attempts.last_mut().filter(|_| is_new) {
                        let first = self.first_to_say.entry(refusal.shape).or_insert(tried.tool);
                        attempt.promise *= if *first == tried.tool { 1.0 } else { 0.6 };
                    }
                    // With errors that say nothing, only the code that was reached tells of progress.
                    if has_new_coverage && !has_news && parent.is_some() {
                        progress.add_attempt(&chain, &refusal, parent, true);
                    }
                }
            }
        }
        progress.drop_weakest_attempts();
        let has_played_chain = working.is_some();
        let recipe = progress.take_result(known, tried.purpose, working);
        progress.has_advanced = (progress.furthest()).is_some_and(|best| best.promise > before);
        Lesson {
            tool: known.tool.name.clone(),
            has_played_recipe: has_played_chain && known.recipe.is_some(),
            recipe: recipe.filter(|(steps, _)| !known.is_plausible(steps)),
            closest: progress.closest.as_ref().map(|(_, call)| call.clone()),
        }
    }
}

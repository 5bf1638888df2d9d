//! Plays a group of calls together and in each serial order, every time on a fresh server.

use super::runner::{Check, Profile, Rigour, Runner};
use super::trial::Trial;
use crate::case::transcript::Transcript;
use crate::case::{Action, Case, Step};
use crate::exec::Halt;
use crate::generate::guided::timing::renumbered;
use crate::oracle::orders::{NormalizedReplies, has_stream_per_request, judge};

const MOST_MEMBERS: usize = 4;
/// How often each order must agree with itself before a first finding. Each later play adds one.
const AGREEMENTS: usize = 4;

#[derive(Default)]
pub struct Orders {
    /// Those of the last case that needed them all.
    serial_runs: Option<SerialRuns>,
}

struct SerialRuns {
    case: Case,
    answers: Vec<NormalizedReplies>,
    agreements: usize,
    /// Whether one order has given two outcomes, so that a difference proves nothing.
    is_unsteady: bool,
}

/// The one group of a case that is otherwise plain requests.
struct Group<'a> {
    case: &'a Case,
    /// Its index among the steps, and that of its first member among the requests.
    at: usize,
    first: usize,
    members: Vec<Step>,
    shares_id: bool,
}

impl<'a> Group<'a> {
    fn of(case: &'a Case) -> Option<Self> {
        let is_request = |step: &Step| matches!(step.action, Action::Request { .. });
        let at = case
            .steps
            .iter()
            .position(|step| !is_request(step) && step.action != Action::Reconnect)?;
        let first = case.steps[..at]
            .iter()
            .filter(|step| is_request(step))
            .count();
        let all = case.steps[at].members().iter();
        let mut members: Vec<_> = all
            .filter(|step| !matches!(step.action, Action::Pause { .. }))
            .cloned()
            .collect();
        let mut shares_id = false;
        for member in &mut members {
            let Action::Request { id, .. } = &mut member.action else {
                return None;
            };
            shares_id |= id.take().is_some();
        }
        ((2..=MOST_MEMBERS).contains(&members.len()) && get_own_answers(&members)).then_some(Self {
            case,
            at,
            first,
            members,
            shares_id,
        })
    }

    fn orders(&self) -> Vec<Vec<usize>> {
        let mut orders = vec![Vec::new()];
        for member in 0..self.members.len() {
            let with_member = |order: &Vec<usize>| {
                let order = order.clone();
                (0..=order.len())
                    .rev()
                    .map(move |at| [&order[..at], &[member], &order[at..]].concat())
            };
            orders = orders.iter().flat_map(with_member).collect();
        }
        orders
    }

    fn in_order(&self, order: &[usize]) -> Case {
        let mut case = self.case.clone();
        let members = order.iter().map(|member| self.members[*member].clone());
        case.steps.splice(self.at..=self.at, members);
        case
    }

    /// What the group got when it was in flight together, unless that says nothing.
    fn together(&self, transcript: &Transcript) -> Option<NormalizedReplies> {
        let answers = NormalizedReplies::of(
            transcript,
            self.first,
            &Vec::from_iter(0..self.members.len()),
        )?;
        // A client may not reuse an id, so only a reply on the wrong stream is then the server's fault.
        let is_excused =
            self.shares_id && (answers.mixed_up().is_none() || !has_stream_per_request(transcript));
        (transcript.ending.is_none() && !answers.is_moot() && !is_excused).then_some(answers)
    }

    fn serially(
        &self,
        runner: &mut Runner,
        order: &[usize],
    ) -> Result<Option<NormalizedReplies>, Halt> {
        let transcript = runner.fresh(&self.in_order(order))?.execution.transcript;
        Ok(NormalizedReplies::of(&transcript, self.first, order)
            .filter(|_| transcript.ending.is_none()))
    }
}

/// The stand-in cannot tell whose request is whose, so calls in flight together may get each other's answers.
fn get_own_answers(members: &[Step]) -> bool {
    let answers = Vec::from_iter(members.iter().flat_map(Step::upstream_answers));
    let have_endpoints = answers.iter().any(|answer| answer.to.is_some());
    let is_alike = |step: &Step| step.delivery.upstream == members[0].delivery.upstream;
    answers.iter().all(|one| {
        answers
            .iter()
            .all(|other| other.to != one.to || other == one)
    }) && (!have_endpoints || members.iter().all(is_alike))
}

/// Whether a member of the case's group seems to have got another's result.
pub fn is_mixed_up(case: &Case, transcript: &Transcript) -> bool {
    let together = Group::of(case).and_then(|group| group.together(transcript));
    together.is_some_and(|answers| answers.mixed_up().is_some())
}

/// Cases for the running server that show whether a group is worth fresh ones: the group together, then
/// in each order. Each has values of its own, and the reads that follow the group come before it too.
pub fn screening(case: &Case) -> Option<Screening> {
    let reads = case.steps.get(Group::of(case)?.at + 1..)?;
    let mut framed = case.clone();
    let at = Group::of(case)?.at;
    framed.steps.splice(at..at, reads.iter().cloned());
    let group = Group::of(&framed)?;
    let orders = group.orders();
    let serial = orders
        .iter()
        .map(|order| (group.in_order(order), order.clone()));
    let all = [(framed.clone(), orders[0].clone())]
        .into_iter()
        .chain(serial);
    let own = |(index, (case, order)): (usize, (Case, _))| {
        let steps = renumbered(&case.steps, index);
        (Case { steps, ..case }, order)
    };
    Some(Screening {
        plays: all.enumerate().map(own).collect(),
        first: group.first,
        reads: reads.len(),
    })
}

pub struct Screening {
    /// Each case, with the order of the members in it.
    pub plays: Vec<(Case, Vec<usize>)>,
    first: usize,
    reads: usize,
}

impl Screening {
    /// What one of the plays did, in figures that do not depend on what the server held before.
    pub fn effect(&self, transcript: &Transcript, order: &[usize]) -> Option<Vec<i64>> {
        let answers = NormalizedReplies::of(transcript, self.first, order)
            .filter(|answers| !answers.is_moot())?;
        Some(answers.effect(self.first..self.first + order.len(), self.reads))
    }
}

impl Check for Orders {
    fn profile(&self) -> Profile {
        Profile {
            attempts: 4,
            ..Profile::EXPERIMENT
        }
    }

    fn is_inconclusive(&self) -> bool {
        self.serial_runs
            .as_ref()
            .is_some_and(|runs| runs.is_unsteady)
    }

    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let mut trial = runner.fresh(case)?;
        let group = Group::of(case);
        let Some((together, group)) =
            group.and_then(|group| Some((group.together(&trial.execution.transcript)?, group)))
        else {
            return Ok(trial);
        };
        let orders = group.orders();
        let earlier = self.serial_runs.take().filter(|runs| runs.case == *case);
        let mut runs = earlier.unwrap_or_else(|| SerialRuns {
            case: case.clone(),
            answers: Vec::new(),
            agreements: 0,
            is_unsteady: false,
        });
        while runs.answers.len() < orders.len() && !runs.answers.contains(&together) {
            match group.serially(runner, &orders[runs.answers.len()])? {
                Some(answers) => runs.answers.push(answers),
                None => return Ok(trial),
            }
        }
        let is_plain = together
            .mixed_up()
            .is_some_and(|index| runs.answers.iter().all(|one| one.is_own(index)));
        let is_odd = !runs.answers.contains(&together) && (is_plain || !group.shares_id);
        let wanted = match runner.rigour {
            _ if !is_odd || is_plain => 0,
            Rigour::Quick => 1,
            Rigour::Full => AGREEMENTS.max(runs.agreements + 1),
        };
        while runs.agreements < wanted && !runs.is_unsteady {
            for (order, first) in orders.iter().zip(&runs.answers) {
                runs.is_unsteady =
                    runs.is_unsteady || group.serially(runner, order)?.as_ref() != Some(first);
            }
            runs.agreements += 1;
        }
        let serial = if is_odd && !runs.is_unsteady {
            &runs.answers[..]
        } else {
            &[]
        };
        let judgement = judge(
            &runner.era.oracle,
            &trial.execution.transcript,
            group.first,
            &together,
            serial,
        );
        trial.judgement.put_first(judgement);
        self.serial_runs = Some(runs);
        Ok(trial)
    }
}

//! Lets proptest drive our shrinker.
//!
//! The shrinker asks questions and proptest wants to be the one asking. So the shrinker, which is
//! deterministic, is run again over the answers so far, and stopped at its first new question.

use std::fmt;
use std::sync::Arc;

use arbitrary::Unstructured;
use proptest::num;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::case::Case;
use crate::generate::choices::Entropy;
use crate::generate::value::Generator;
use crate::shrink::shrink;

/// A kind of value that is drawn, and shrunk, in the form of a case.
pub trait Domain {
    type Value: fmt::Debug;

    fn draw(&self, u: &mut Unstructured) -> Case;

    fn generator(&self, case: &Case, tool: &str) -> Option<&Generator>;

    /// Whether `candidate` may take the place of `original`.
    fn admits(&self, original: &Case, candidate: &Case) -> bool;

    fn value(&self, case: &Case) -> Self::Value;
}

/// The strategy for a domain.
pub struct Drawn<D>(pub Arc<D>);

impl<D> fmt::Debug for Drawn<D> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Drawn")
    }
}

impl<D: Domain> Strategy for Drawn<D> {
    type Tree = Tree<D>;
    type Value = D::Value;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = num::u64::ANY.new_tree(runner)?.current();
        let original = Entropy::new(seed).draw(|u| self.0.draw(u));
        Ok(Tree {
            domain: self.0.clone(),
            best: original.clone(),
            original,
            candidate: None,
            answers: Vec::new(),
        })
    }
}

pub struct Tree<D> {
    domain: Arc<D>,
    original: Case,
    /// The smallest case known to fail.
    best: Case,
    /// The case whose test is awaited.
    candidate: Option<Case>,
    /// For each earlier candidate, whether it failed.
    answers: Vec<bool>,
}

impl<D: Domain> Tree<D> {
    fn find_candidate(&mut self) {
        let (domain, original) = (&self.domain, &self.original);
        let (mut answers, mut asked) = (self.answers.iter().copied(), None);
        let mut answer = |candidate: &Case| {
            if !domain.admits(original, candidate) {
                return Some(false);
            }
            let known = answers.next();
            asked = known.is_none().then(|| candidate.clone());
            known
        };
        let guide = |tool: &str| domain.generator(original, tool);
        self.best = shrink(original.clone(), &guide, &mut answer);
        self.candidate = asked;
    }
}

impl<D: Domain> ValueTree for Tree<D> {
    type Value = D::Value;

    fn current(&self) -> D::Value {
        (self.domain).value(self.candidate.as_ref().unwrap_or(&self.best))
    }

    fn simplify(&mut self) -> bool {
        self.answers.extend(self.candidate.take().map(|_| true));
        self.find_candidate();
        self.candidate.is_some()
    }

    /// After the last candidate this steps back to the best case, so that a tuple goes on to its next part.
    fn complicate(&mut self) -> bool {
        if self.candidate.take().is_none() {
            return false;
        }
        self.answers.push(false);
        self.find_candidate();
        true
    }
}

//! Groups cases into the batches that they can be played in.

use std::sync::Arc;

use super::sink::Sink;
use crate::case::Case;
use crate::feedback::Feedback;

/// A batch should fit into a pipe, so that it is sent without waiting.
const MOST_BYTES: usize = 32 << 10;

pub struct Batches<'c> {
    cases: &'c mut dyn Iterator<Item = Arc<Case>>,
    /// It has been drawn, and did not go with those before it.
    pub held: Option<Arc<Case>>,
    /// How many more cases the budget allows.
    room: u64,
}

impl<'c> Batches<'c> {
    pub fn new(cases: &'c mut dyn Iterator<Item = Arc<Case>>, room: u64) -> Self {
        Self {
            cases,
            held: None,
            room,
        }
    }

    /// The next case, with as many of those after it as can go with it.
    pub fn load(&mut self, sink: &dyn Sink, feedback: &Feedback) -> Vec<Arc<Case>> {
        let (mut calls, mut size, mut bytes) = (Vec::<Arc<Case>>::new(), 1, 0);
        while calls.len() < size && bytes < MOST_BYTES && self.room > 0 {
            let Some(case) = self.held.take().or_else(|| self.cases.next()) else {
                break;
            };
            let tool = case
                .last_tool()
                // Of calls in flight together, nothing tells which one an API's answer went to.
                .filter(|tool| feedback.upstream.usual_of(tool).is_none())
                .filter(|_| {
                    case.is_plain_call() && !sink.looks_doomed(&case) && !sink.is_barred(&case)
                });
            match calls.first() {
                None => {
                    size = tool
                        .and_then(|tool| feedback.batch_sizes.get(tool))
                        .map_or(1, |size| size.get())
                }
                Some(first) if first.last_tool() == tool => {}
                Some(_) => {
                    self.held = Some(case);
                    break;
                }
            }
            (self.room, bytes) = (self.room - 1, bytes + case.size().1);
            calls.push(case);
        }
        calls
    }
}

//! Frames of every size, split across writes and joined in one.

use arbitrary::Unstructured;
use serde_json::json;

use super::choices::Choose;
use crate::case::{Action, Case, Step, shorthand};
use crate::protocol::revision::Revision;

/// Sizes of pipes, read buffers and the SDKs' limits. Each is tried one byte over.
const RUNGS: [usize; 7] = [
    4 << 10,
    64 << 10,
    256 << 10,
    1 << 20,
    4 << 20,
    8 << 20,
    64 << 20,
];
const SMALLEST: usize = 512;
/// Where a request's id starts, if it is a string.
const ID_OFFSET: usize = r#"{"jsonrpc":"2.0","id":""#.len();

/// How large frames get.
#[derive(Clone, Copy, Debug)]
pub struct FrameSizes {
    pub largest: usize,
    /// The limit that the maintainer documents.
    pub limit: Option<usize>,
}

impl Default for FrameSizes {
    fn default() -> Self {
        Self {
            largest: 16 << 20,
            limit: None,
        }
    }
}

pub struct Frames {
    pub revision: Revision,
    pub sizes: FrameSizes,
}

impl Frames {
    fn request(&self) -> Step {
        Step::request(self.revision.cheapest_method(), None)
    }

    fn padded(&self, size: usize) -> Step {
        self.request().delivered(|how| how.pad_to = Some(size))
    }

    fn split(&self, offsets: Vec<usize>) -> Step {
        self.request().delivered(|how| how.split_at = offsets)
    }

    /// The id comes back in the reply, which shows whether the character survived the split.
    fn split_character(&self, id: String, offset: usize) -> Step {
        self.split(vec![ID_OFFSET + offset]).with_id(json!(id))
    }

    fn joined(&self, count: usize) -> Step {
        Action::Together(vec![self.request(); count]).into()
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let FrameSizes { largest, limit } = self.sizes;
        let mut steps = vec![
            self.joined(2),
            self.split(vec![1]),
            self.split(vec![10, 20, 30]),
            self.split_character("é".into(), 1),
            self.split_character("\u{1f600}".into(), 2),
            self.joined(2).delivered(|how| how.split_at = vec![50]),
            self.joined(32),
        ];
        steps.extend(
            limit
                .into_iter()
                .flat_map(|limit| [limit, limit + 1])
                .map(|size| self.padded(size)),
        );
        for size in RUNGS
            .map(|rung| rung + 1)
            .into_iter()
            .filter(|size| *size < largest)
            .chain([largest])
        {
            steps.push(self.padded(size));
            if size <= 2 << 20 {
                steps.push(Step::raw(shorthand::repeat("a", size)));
            }
        }
        steps
            .into_iter()
            .map(|step| Case::new(self.revision, [step]))
            .collect()
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let step = match u.below(8) {
            0 => self.split(vec![1 + u.below(40)]),
            1 => self.split_character(
                format!("\u{1f600}{}", u.arbitrary::<u32>().unwrap_or(0)),
                1 + u.below(3),
            ),
            2..=4 => self.joined(2 + u.below(15)),
            // The lesser of two draws: each doubling in size costs twice as much to send.
            _ => {
                let size = (SMALLEST << u.below(16).min(u.below(16))) + u.below(3) - 1;
                self.padded(size.min(self.sizes.largest))
            }
        };
        Case::new(self.revision, [step])
    }
}

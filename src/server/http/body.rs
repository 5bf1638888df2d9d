//! A body that can arrive late, in pieces, or not at all.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, SizeHint};
use tokio::time::{Sleep, sleep};

use crate::case::http::BodyStyle;

const SPLIT_PAUSE: Duration = Duration::from_millis(10);
const SLOW_PAUSE: Duration = Duration::from_millis(100);

pub struct PacedBody {
    pieces: VecDeque<Bytes>,
    size: Option<u64>,
    pause: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
    breaks_off: bool,
}

impl PacedBody {
    pub fn new(mut bytes: Bytes, style: Option<BodyStyle>, split_at: &[usize]) -> Self {
        let size = bytes.len();
        let thirds = [size / 3, size / 3 * 2];
        let (offsets, pause) = match style {
            Some(BodyStyle::Slow) => (&thirds[..], SLOW_PAUSE),
            Some(BodyStyle::Chunked) => (&thirds[..], Duration::ZERO),
            _ => (split_at, SPLIT_PAUSE),
        };
        let breaks_off = style == Some(BodyStyle::Truncated);
        bytes.truncate(if breaks_off { size / 2 } else { size });
        let (mut pieces, mut start) = (VecDeque::new(), 0);
        for offset in offsets.iter().copied().chain([bytes.len()]) {
            if (start + 1..=bytes.len()).contains(&offset) {
                pieces.push_back(bytes.slice(start..offset));
                start = offset;
            }
        }
        let size = (style != Some(BodyStyle::Chunked)).then_some(size as u64);
        Self {
            pieces,
            size,
            pause,
            waiting: None,
            breaks_off,
        }
    }
}

impl Body for PacedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Some(waiting) = &mut self.waiting {
            ready!(waiting.as_mut().poll(context));
        }
        let piece = self.pieces.pop_front();
        let pauses = !self.pause.is_zero() && !self.is_end_stream();
        self.waiting = pauses.then(|| Box::pin(sleep(self.pause)));
        Poll::Ready(match piece {
            Some(piece) => Some(Ok(Frame::data(piece))),
            None => self
                .breaks_off
                .then(|| Err(io::ErrorKind::UnexpectedEof.into())),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty() && !self.breaks_off
    }

    fn size_hint(&self) -> SizeHint {
        self.size.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

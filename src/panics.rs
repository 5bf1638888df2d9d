//! Hears the panics of chosen threads, with their place in the source.
//!
//! Only a panic hook is told the place, and only a hook hears of a panic that tokio then swallows.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

use tokio::sync::watch;

use crate::text;

const MOST_KEPT: usize = 8;
const LONGEST_MESSAGE: usize = 2000;

thread_local! {
    static LOG: RefCell<Option<PanicLog>> = const { RefCell::new(None) };
}

/// The latest panics of some threads, each with its number. Clones share it.
#[derive(Clone, Default)]
pub struct PanicLog(watch::Sender<Vec<(u64, String)>>);

impl PanicLog {
    /// From now on this thread's panics are entered here, and not printed.
    pub fn adopt_thread(&self) {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                match LOG.try_with(|log| log.borrow().clone()) {
                    Ok(Some(log)) => log.enter(info),
                    _ => earlier(info),
                }
            }));
        });
        LOG.set(Some(self.clone()));
    }

    pub fn count(&self) -> u64 {
        count_of(&self.0.borrow())
    }

    /// The panics after the first `count`, worded as Rust prints them.
    pub fn since(&self, count: u64) -> String {
        let panics = self.0.borrow();
        let later = panics.iter().filter(|(number, _)| *number > count);
        later.map(|(_, words)| words.as_str()).collect()
    }

    /// Waits until there have been more than `count` panics.
    pub async fn exceeds(&self, count: u64) {
        let mut changes = self.0.subscribe();
        // The channel cannot close while this sender lives.
        let _ = changes.wait_for(|panics| count_of(panics) > count).await;
    }

    fn enter(&self, info: &PanicHookInfo) {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let message = text::clip(info.payload_as_str().unwrap_or_default(), LONGEST_MESSAGE);
        self.0.send_modify(|panics| {
            let number = count_of(panics) + 1;
            panics.push((number, format!("panicked at {place}:\n{message}\n")));
            panics.drain(..panics.len().saturating_sub(MOST_KEPT));
        });
    }
}

fn count_of(panics: &[(u64, String)]) -> u64 {
    panics.last().map_or(0, |(number, _)| *number)
}

/// Runs `work`. If it panics, nothing is printed, and the error has the place and the message.
pub fn quietly(work: impl FnOnce()) -> Result<(), String> {
    let (outer, log) = (LOG.take(), PanicLog::default());
    log.adopt_thread();
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    LOG.set(outer);
    outcome.map_err(|_| log.since(0))
}

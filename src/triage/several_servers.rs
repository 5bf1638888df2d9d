//! Works through many reproducers on several servers at once, and gives the results in order.

use std::sync::mpsc;
use std::thread;

use super::Replayer;
use crate::error::RunError;
use crate::exec::STACK_BYTES;
use crate::interrupt::Interrupt;
use crate::settings::{self, Isolation, Settings};

/// Each further server takes a start to read its lists.
const FEWEST_ITEMS_OF_SERVER: usize = 3;

/// Gives `take` what `work` has made of each item, until `take` fails.
pub fn on_several_servers<I: Sync, T: Send, E>(
    (settings, interrupt): (&Settings, &Interrupt),
    items: &[I],
    work: impl Fn(&mut Replayer, &I) -> Result<T, RunError> + Sync,
    mut take: impl FnMut(&I, Result<T, RunError>) -> Result<(), E>,
) -> Result<(), E> {
    let cores = match settings.isolation() {
        Isolation::Full => settings::cores(),
        _ => 1,
    };
    let count = (items.len() / FEWEST_ITEMS_OF_SERVER).clamp(1, cores);
    let serve = |first: usize, results: mpsc::Sender<_>| {
        let served = Replayer::new(settings.clone(), interrupt.clone()).and_then(|mut replayer| {
            for item in items.iter().skip(first).step_by(count) {
                if results.send(Ok(work(&mut replayer, item)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let _ = served.map_err(|error| results.send(Err(error)));
    };
    thread::scope(|scope| {
        let start = |first| {
            let ((results, taken), serve) = (mpsc::channel(), &serve);
            let (failure, builder) = (results.clone(), thread::Builder::new());
            let spawned = (builder.stack_size(STACK_BYTES))
                .spawn_scoped(scope, move || serve(first, results));
            let _ = spawned.map_err(|error| failure.send(Err(error.into())));
            taken
        };
        let results = Vec::from_iter((0..count).map(start));
        let mut in_order = items.iter().zip(results.iter().cycle());
        in_order
            .try_for_each(|(item, own)| take(item, own.recv().unwrap_or(Err(RunError::Panicked))))
    })
}

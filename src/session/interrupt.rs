//! A flag that stops a driver at once, from any thread.

use tokio::sync::watch::Sender;

/// Once raised, every driver that shares it stops waiting and plays nothing more.
#[derive(Clone, Default)]
pub struct Interrupt(Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Does `work`, and gives it up as soon as the flag is raised.
    pub(super) async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut flag = self.0.subscribe();
        tokio::select! {
            biased;
            _ = flag.wait_for(|raised| *raised) => None,
            done = work => Some(done),
        }
    }
}

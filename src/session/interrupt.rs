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

    pub(super) async fn raised(&self) {
        // The sender is ours, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }
}

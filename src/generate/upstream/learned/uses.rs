//! Which tools use a member of an answer, and whether any can do without it. All jobs add to this.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use super::shape::Path;

/// By endpoint and member.
#[derive(Default)]
pub struct Uses(Mutex<HashMap<(String, Path), Arc<MemberUse>>>);

pub struct MemberUse {
    first_user: String,
    is_shared: AtomicBool,
    is_guarded: AtomicBool,
}

impl Uses {
    pub fn add(&self, member: (String, Path), user: &str) -> Arc<MemberUse> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.entry(member).or_insert_with(|| {
            Arc::new(MemberUse {
                first_user: user.into(),
                is_shared: false.into(),
                is_guarded: false.into(),
            })
        });
        known.is_shared.fetch_or(known.first_user != user, Relaxed);
        known.clone()
    }
}

impl MemberUse {
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    pub fn is_guarded(&self) -> bool {
        self.is_guarded.load(Relaxed)
    }

    pub fn note_guard(&self) {
        self.is_guarded.store(true, Relaxed);
    }
}

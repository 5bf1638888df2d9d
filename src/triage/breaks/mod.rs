//! From a difference between two versions to a break: proved on fresh servers, shrunk, and stated as a property
//! that holds of the base, so that its reproducer needs no base.

mod claims;
mod defaults;
mod proof;

pub use claims::gone_items;
pub use defaults::has_changed_default;
pub use proof::{BreakProver, Suspect};

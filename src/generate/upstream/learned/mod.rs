//! What an API answers, as learned from the server that calls it.

mod api;
mod document;
mod endpoint;
pub mod graphql;
mod guesses;
mod samples;
mod schema;
mod shape;
mod uses;
mod variations;

pub use api::LearnedApi;
pub use endpoint::Endpoint;
pub use guesses::other_guesses;
pub use shape::{Evidence, Path, Shape};
pub use uses::MemberUse;
pub use variations::Variation;

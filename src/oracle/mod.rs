//! Pure functions from a transcript to violations: faults and notes.
//!
//! Each oracle works out what was owed from what was sent, so it judges a generated, a shrunk and a
//! hand-written case alike.

mod asks;
mod authorization;
pub mod compat;
mod context;
pub mod difference;
mod disguised_failures;
mod envelope;
pub mod escape;
pub mod growth;
mod guessable;
mod handler_calls;
mod http;
mod input_rounds;
mod leak;
mod lifecycle;
mod listens;
mod listings;
mod lists;
mod liveness;
mod logging;
pub mod nature;
mod non_values;
pub mod orders;
pub mod probed_exceptions;
mod program_text;
pub mod programs;
mod progress;
mod prompts;
pub mod properties;
mod receivers;
mod refused_answers;
pub mod reported_exceptions;
mod resources;
mod review;
mod runtime_errors;
mod secret;
mod server_paths;
mod silence;
pub mod sites;
pub mod slowdown;
mod sql;
pub mod stack;
mod stateless;
pub mod subject;
mod tasks;
pub mod tool_input;
mod tools;
pub mod unexpected;
pub mod upstream;
pub mod upstream_waits;
pub mod writes;

pub use context::Oracle;
pub use program_text::ProgramText;
pub use review::Judgement;
pub use silence::negative_path;

use crate::case::transcript::Transcript;
use review::Review;

impl Oracle {
    /// The violations come worst first.
    pub fn judge(&self, transcript: &Transcript) -> Judgement {
        let mut review = Review::new(self, transcript);
        for oracle in [
            liveness::check,
            leak::check,
            envelope::check,
            lifecycle::check,
            stateless::check,
            lists::check,
            tools::check,
            reported_exceptions::check_results,
            non_values::check,
            disguised_failures::check,
            server_paths::check,
            prompts::check,
            listings::check,
            resources::check,
            logging::check,
            progress::check,
            listens::check,
            input_rounds::check,
            asks::check,
            tasks::check,
            http::check,
            authorization::check,
            compat::check,
            silence::check,
        ] {
            oracle(&mut review);
        }
        review.close()
    }
}

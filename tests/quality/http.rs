//! A fault over HTTP that takes a long search and a long shrink.

use crate::common::groups::ON_WEB;
use crate::common::{Scratch, reproducer, specimen};

#[apply(trial)]
fn a_death_that_comes_a_moment_late_is_traced_to_its_header() {
    let faulty = specimen("--speaks 2025-11-25 --port {port} --break exits-late");
    let scratch = Scratch::new();
    let run = scratch.fuzz(
        &format!("--cases 4000 --fail-fast --shrink-time 60s {ON_WEB}"),
        &faulty,
    );
    let steps = &reproducer(run.only_finding())["steps"];
    assert!(steps.to_string().contains("Origin"), "{steps}");
    scratch
        .run(&format!("replay corpus {ON_WEB}"), &faulty)
        .expect_status(1);
}

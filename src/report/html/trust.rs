//! How far a run can be trusted, in plain words.

use crate::report::model::Report;
use crate::report::verdict::TROUBLE;
use crate::text::counted;

/// The judgement, and what it rests on.
pub fn of(report: &Report) -> (&'static str, Vec<String>) {
    let basis = &report.basis;
    let has_idle_tools = basis.tools_working < basis.tools;
    let judgement = match () {
        () if report.revisions.is_empty() => return ("Nothing was tested.", Vec::new()),
        () if report.unfinished => {
            "This run is unfinished. Its findings are real, but it rules nothing out."
        }
        () if report.exit_status == TROUBLE => "This run tested too little to rule anything out.",
        () if has_idle_tools || !report.own_gaps.is_empty() => {
            "You can rely on this run for what it tested, and that was not everything."
        }
        () => "You can rely on this run: it did all that it had planned.",
    };
    let mut facts = Vec::new();
    let called = basis.tools - basis.tools_left_out;
    if called > 0 {
        let tools = format!(
            "{} of {} worked",
            basis.tools_working,
            counted(called, "tool")
        );
        facts.push(match basis.tools_working < called {
            true => format!("{tools}; the others were barely tested."),
            false => format!("{tools}."),
        });
    }
    if basis.tools_left_out > 0 {
        let left_out = counted(basis.tools_left_out, "tool");
        facts.push(format!("The run left out {left_out}."));
    }
    facts.extend(basis.first_pass_percent.map(|done| match done {
        100 => "The first pass, which gives each tool its likeliest inputs once, is complete.".into(),
        _ => format!("Only {done}% of the first pass was done, which gives each tool its likeliest inputs once; raise --time."),
    }));
    if let Some((reached, all)) = basis.lines_reached.zip(basis.lines_reachable) {
        facts.push(format!(
            "{reached} of {} of the server's code ran.",
            counted(all, "line")
        ));
    }
    if report.stats.restarts > 0 {
        facts.push(format!(
            "It took {}: tests that need a clean server cause them, and not only crashes.",
            counted(report.stats.restarts, "restart")
        ));
    }
    (judgement, facts)
}

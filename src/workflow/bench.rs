//! Measures a server under several loads, and reports the figures.

use super::run;
use crate::finding::Gap;
use crate::options::Options;
use crate::qa::Project;
use crate::report::Report;
use crate::report::benchmark::Benchmark;
use crate::report::checks::Checks;
use crate::report::terminal::say;
use crate::settings::Settings;
use crate::stage::bench::{Bench, Grid};

pub fn run(options: &Options, grid: Grid) -> anyhow::Result<Report> {
    let mut checks = Checks {
        // It never looks for most faults, so it cannot say that an accepted one is gone.
        is_cut_short: true,
        ..Checks::default()
    };
    let settings = Settings {
        // A spare would hide the time of a start, and compete with the server that is measured.
        runs_alone: true,
        replays_corpus: false,
        ..options.resolve()?
    };
    checks.gaps.extend(settings.sandbox_gap.clone());
    let mut bench = Bench::new(grid);
    let outcome = run::follow(options, &mut bench, (&settings, None))?;
    let figures = bench.into_figures();
    checks.add_gap(Gap::OnlyValidCalls);
    if figures.unreached > 0 {
        checks.add_gap(Gap::MeasurementsLeft(figures.unreached));
    }
    if outcome.refusal.is_none() {
        let benchmark = Benchmark::new(&figures, &settings.redactor());
        benchmark.plain().iter().for_each(say);
        checks.benchmark = Some(benchmark);
    }
    let project = Project::find(&options.whole_folder(), &[]);
    run::publish(options, &outcome, &settings, &project, checks)
}

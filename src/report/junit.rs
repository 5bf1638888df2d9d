//! `junit.xml`: a test case for the run, for each finding, for each tool and for each gap.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::finding::ReportedFinding;
use super::model::Report;
use crate::text::one_line;

pub fn render(report: &Report) -> Result<String, SerializeError> {
    let mut run = TestSuite::new("run");
    run.add_property(("verdict".to_owned(), report.verdict.to_string()));
    run.add_property(("basis".to_owned(), report.basis.to_string()));
    run.add_property(("seed".to_owned(), report.seed.to_string()));
    run.add_test_case(case("run", "the run is complete", whole_run(report)));
    for command in &report.commands {
        let mut status = if command.failed {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        } else {
            TestCaseStatus::success()
        };
        status
            .set_message(one_line(&command.result))
            .set_description(lines(&command.output));
        run.add_test_case(case(
            "run",
            &format!("{}: {}", command.purpose, command.command),
            status,
        ));
    }
    let mut findings = TestSuite::new("findings");
    findings.add_test_cases(report.findings.iter().map(|finding| {
        case(
            "findings",
            &format!("{}: {}", finding.id, finding.title),
            status_of(finding),
        )
    }));
    let mut tools = TestSuite::new("tools");
    let called = report
        .stats
        .tools
        .iter()
        .filter(|(_, tool)| tool.succeeded > 0);
    tools.add_test_cases(called.map(|(name, _)| {
        case(
            "tools",
            &format!("{name} can be called"),
            TestCaseStatus::success(),
        )
    }));
    let mut gaps = TestSuite::new("missing evidence");
    gaps.add_test_cases(
        report
            .missing_evidence
            .iter()
            .map(|gap| case("missing-evidence", gap, TestCaseStatus::skipped())),
    );

    let mut all = quick_junit::Report::new("shakedown");
    all.set_time(Duration::from_secs_f64(
        report.stats.seconds + report.stats.triage_seconds,
    ));
    all.add_test_suites(
        [run, findings, tools, gaps]
            .into_iter()
            .filter(|suite| !suite.test_cases.is_empty()),
    );
    all.to_string()
}

/// The library drops control characters without a trace, so they are spelled out first.
fn case(group: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(one_line(name), status);
    case.set_classname(format!("shakedown.{group}"));
    case
}

fn lines(text: &str) -> String {
    text.lines().map(one_line).collect::<Vec<_>>().join("\n")
}

/// Fails if it is unfinished, and where the exit status does and no finding is the cause.
fn whole_run(report: &Report) -> TestCaseStatus {
    let kind = match report.exit_status {
        _ if report.unfinished => NonSuccessKind::Error,
        1 if report.findings.iter().all(|finding| !finding.fails_gate) => NonSuccessKind::Failure,
        2 => NonSuccessKind::Error,
        _ => return TestCaseStatus::success(),
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(one_line(
        &[vec![report.reason.clone()], report.gate_remarks()]
            .concat()
            .join(". "),
    ));
    status.set_description(lines(
        report.session.start_output.as_deref().unwrap_or_default(),
    ));
    status
}

fn status_of(finding: &ReportedFinding) -> TestCaseStatus {
    let (mut status, message) = match finding.excuse() {
        _ if finding.fails_gate => (
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            finding.title.clone(),
        ),
        Some(excuse) => (TestCaseStatus::skipped(), excuse),
        None => (TestCaseStatus::skipped(), "below --fail-on".into()),
    };
    status.set_type(format!("{} {}", finding.severity, finding.kind));
    status
        .set_message(one_line(&message))
        .set_description(finding.details());
    status
}

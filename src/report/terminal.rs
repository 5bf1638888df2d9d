//! Lines for a person, and the progress of a short run on stderr.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use console::{StyledObject, style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::campaign::{Campaign, Watcher};
use crate::finding::Finding;
use crate::protocol::rules::Severity;
use crate::secrets::Redactor;
use crate::text::{counted, one_line};

/// How often a log gets a line of progress.
const LOG_PERIOD: Duration = Duration::from_secs(10);

/// Prints a line on stdout. A reader that has left, as `head` does, is no reason to stop.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line on stderr.
pub fn mention(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Prints text from elsewhere line by line, indented, with nothing in it that a terminal would act on.
pub fn say_indented(text: &str) {
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .for_each(|line| {
            say(format_args!(
                "    {}",
                one_line(&line.replace('\t', "    "))
            ))
        });
}

/// A status line on a terminal; plain lines anywhere else.
pub struct Progress {
    spinner: Option<ProgressBar>,
    logged_at: Instant,
    redactor: Redactor,
}

impl Progress {
    pub fn start(redactor: Redactor) -> Self {
        let spinner = std::io::stderr().is_terminal().then(|| {
            let look = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}{wide_msg}");
            let spinner = ProgressBar::new_spinner()
                .with_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        Self {
            spinner,
            logged_at: Instant::now(),
            redactor,
        }
    }
}

impl Watcher for Progress {
    fn found(&mut self, finding: &Finding) {
        let line = found_line(finding, &self.redactor);
        match &self.spinner {
            Some(spinner) => spinner.suspend(|| mention(line)),
            None => mention(line),
        }
    }

    fn tick(&mut self, campaign: &Campaign) {
        let (stats, mut findings) = (campaign.figures().stats, 0);
        campaign.each_finding(|_| findings += 1);
        let figures = format!(
            "{}, {:.0}/s, {}, {}",
            counted(stats.requests, "request"),
            stats.rate(),
            counted(stats.starts, "start"),
            counted(findings, "finding")
        );
        if let Some(spinner) = &self.spinner {
            spinner.set_prefix(format!("{figures} "));
            spinner.set_message(one_line(
                &self.redactor.text(&campaign.activities().join("; ")),
            ));
        } else if self.logged_at.elapsed() > LOG_PERIOD {
            self.logged_at = Instant::now();
            mention(format_args!(
                "{:.0} s: {figures}",
                stats.searched.as_secs_f64()
            ));
        }
    }
}

pub fn found_line(finding: &Finding, redactor: &Redactor) -> String {
    let title = redactor.text(&finding.violation.title);
    let verb = match finding.has_reproduced() {
        true => "found",
        false => "saw, and has not confirmed,",
    };
    one_line(&format!(
        "{verb} {} ({}): {title}",
        finding.id,
        finding.severity()
    ))
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub fn styled(severity: Severity) -> StyledObject<Severity> {
    match severity {
        Severity::Low => style(severity).cyan(),
        Severity::Medium => style(severity).yellow(),
        Severity::High | Severity::Critical => style(severity).red(),
    }
}

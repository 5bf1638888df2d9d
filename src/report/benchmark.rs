//! The figures of `shakedown bench`, for the Throughput section and the terminal.

use std::time::Duration;

use bytesize::ByteSize;
use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;

use super::markup::{code, table};
use crate::secrets::Redactor;
use crate::stage::bench;
use crate::text::{clip, counted, one_line};

#[derive(Clone, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

const COLUMNS: [&str; 10] = [
    "Request",
    "At once",
    "Frame",
    "Calls",
    "Succeeded",
    "Calls/s",
    "50% ms",
    "90% ms",
    "99% ms",
    "Max ms",
];
const LONGEST_NAME: usize = 64;

#[derive(Clone, Serialize)]
pub struct Benchmark {
    start_ms: Vec<f64>,
    rows: Vec<BenchmarkRow>,
}

#[derive(Clone, Serialize)]
struct BenchmarkRow {
    method: String,
    tool: Option<String>,
    concurrency: usize,
    frame_bytes: usize,
    calls: u64,
    succeeded: u64,
    calls_per_second: f64,
    latency_ms: Option<Latency>,
}

impl Benchmark {
    pub fn new(figures: &bench::Figures, redactor: &Redactor) -> Self {
        let measured = figures.rows.iter().filter(|row| row.calls > 0);
        let mut rows: Vec<_> = measured
            .map(|row| BenchmarkRow::new(row, redactor))
            .collect();
        rows.sort_by(|one, other| one.tool.cmp(&other.tool));
        let mut start_ms: Vec<_> = figures.starts.iter().copied().map(milliseconds).collect();
        start_ms.sort_by(f64::total_cmp);
        Self { start_ms, rows }
    }

    fn start_up(&self) -> String {
        let starts = &self.start_ms;
        match starts.first().zip(starts.last()) {
            Some((shortest, longest)) => format!(
                "Start-up, until the first reply: median {} ms, from {shortest} to {longest} ms in {}",
                starts[starts.len() / 2],
                counted(starts.len(), "start")
            ),
            None => "Start-up was not measured".into(),
        }
    }

    pub(super) fn markdown(&self) -> Vec<String> {
        let rows = self.rows.iter().map(|row| row.cells(code)).collect();
        let lead = vec![String::new(), self.start_up(), String::new()];
        [lead, table(&COLUMNS, rows)].concat()
    }

    /// The same in aligned columns.
    pub fn plain(&self) -> Vec<String> {
        let mut rows = vec![COLUMNS.map(String::from).to_vec()];
        rows.extend(self.rows.iter().map(|row| row.cells(one_line)));
        let width = |column: usize| {
            rows.iter()
                .map(|row| measure_text_width(&row[column]))
                .max()
        };
        let widths: Vec<_> = (0..COLUMNS.len()).filter_map(width).collect();
        let aligned = |row: &Vec<String>| {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                let side = if column == 0 {
                    Alignment::Left
                } else {
                    Alignment::Right
                };
                pad_str(cell, widths[column], side, None)
            });
            cells.collect::<Vec<_>>().join("  ")
        };
        let lead = [self.start_up(), String::new()];
        lead.into_iter().chain(rows.iter().map(aligned)).collect()
    }
}

impl BenchmarkRow {
    fn new(row: &bench::Row, redactor: &Redactor) -> Self {
        let at = |share| milliseconds(Duration::from_micros(row.latency.value_at_quantile(share)));
        let rate = row.answered as f64 / row.busy.as_secs_f64().max(1e-6);
        Self {
            method: row.request.method().unwrap_or_default().into(),
            tool: row.request.tool_call().map(|(tool, _)| redactor.text(tool)),
            concurrency: row.concurrency,
            frame_bytes: row.frame_bytes,
            calls: row.calls,
            succeeded: row.succeeded,
            calls_per_second: (rate * 10.0).round() / 10.0,
            latency_ms: (row.answered > 0).then(|| Latency {
                p50: at(0.5),
                p90: at(0.9),
                p99: at(0.99),
                max: at(1.0),
            }),
        }
    }

    fn cells(&self, quote: fn(&str) -> String) -> Vec<String> {
        let name = match &self.tool {
            Some(tool) => quote(&clip(tool, LONGEST_NAME)),
            None => format!("({})", self.method),
        };
        let mut cells = vec![
            name,
            self.concurrency.to_string(),
            ByteSize(self.frame_bytes as u64).to_string(),
            self.calls.to_string(),
            self.succeeded.to_string(),
            format!("{:.1}", self.calls_per_second),
        ];
        let latencies = self.latency_ms.iter();
        let latencies = latencies.flat_map(|all| [all.p50, all.p90, all.p99, all.max]);
        cells.extend(latencies.map(|latency| format!("{latency:.3}")));
        cells.resize(COLUMNS.len(), "—".into());
        cells
    }
}

fn milliseconds(length: Duration) -> f64 {
    length.as_micros() as f64 / 1000.0
}

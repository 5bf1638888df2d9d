//! The tests that `cargo test` runs. None depends on how fast the machine is, or on the luck of a search.

// The macro of `inventory` names a system that this compiler may not know.
#![allow(unexpected_cfgs)]

#[macro_use]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod action;
mod bench;
mod campaigns;
mod causes;
mod ci_gate;
mod clients;
mod config;
mod copies;
mod coverage;
mod depth;
mod diff;
mod examples;
mod export;
mod false_alarms;
mod false_comfort;
mod first_run;
mod fuzz;
mod hostile;
mod http;
mod inputs;
mod learning;
mod library;
mod no_sandbox;
mod probes;
mod properties;
mod qa;
mod qa_install;
mod qa_parity;
mod qa_rules;
mod reading;
mod recipes;
mod replies;
mod reproducers;
mod rules;
mod rust_sdk;
mod sandbox;
mod sdks;
mod secrets;
mod services;
mod triage;
mod typescript;
mod upstream;
mod values;
mod verdicts;
mod working;

fn main() -> std::process::ExitCode {
    common::thermometer::serve_if_asked();
    // These tests spend much of their time waiting for a server.
    common::runner::run(3)
}

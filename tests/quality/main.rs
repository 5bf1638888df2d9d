//! Whole campaigns, which measure what the search finds and what it withstands. `.ci/quality` runs them.

// The macro of `inventory` names a system that this compiler may not know.
#![allow(unexpected_cfgs)]

#[macro_use]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod batches;
mod bench;
mod campaigns;
mod clients;
mod coverage;
mod demo;
mod depth;
mod export;
mod fuzz;
mod growth;
mod hostile;
mod html;
mod http;
mod oracles;
mod probes;
mod properties;
mod qa_install;
mod rust_sdk;
mod services;
mod typescript;
mod upstream;

fn main() -> std::process::ExitCode {
    common::thermometer::serve_if_asked();
    common::runner::run(1)
}

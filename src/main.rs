//! wavedeck: step through Kubernetes sync waves from a terminal.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cli;
mod cluster;
mod config;
mod demo;
mod diagnose;
mod drivers;
mod engine;
mod health;
mod keys;
mod learn;
mod model;
mod plan;
mod report;
mod safety;
mod signals;
mod source;
#[cfg(test)]
mod testing;
mod ui;
mod workspace;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::install()?;
    Ok(cli::run().into())
}

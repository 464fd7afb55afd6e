//! wavedeck: step through Kubernetes sync waves from a terminal.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod argocd;
mod cli;
mod cluster;
mod config;
mod demo;
mod diagnose;
mod engine;
mod health;
mod learn;
mod model;
mod plan;
mod runner;
mod safety;
mod source;
#[cfg(test)]
mod testing;
mod ui;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::install()?;
    Ok(cli::run().into())
}

//! The `codi` command.

mod annotate;
mod args;
mod bench;
mod container;
mod copies;
mod count;
mod doctor;
mod download_bar;
mod eval;
mod input;
#[cfg(test)]
mod interface_tests;
mod manual;
mod model;
mod output;
mod pick;
mod pipeline;
mod plot;
mod printer;
mod secrets;
mod series;
mod serve;
mod shard;
mod snapshot;
mod source;
mod spreadsheet;
mod still;
mod time;
mod timeline;
mod video;
mod web;

use std::{
    process::ExitCode,
    sync::{Mutex, MutexGuard, PoisonError},
};

use clap::Parser;

use args::Command;

/// A thread that has panicked must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Count(args) => return count::run(&args),
        Command::Pick(args) => pick::run(&args)?,
        Command::Serve(args) => serve::run(&args)?,
        Command::Snapshot(args) => snapshot::run(&args)?,
        Command::Eval(args) => eval::run(&args)?,
        Command::Bench(args) => bench::run(&args)?,
        Command::Model(command) => model::run(&command)?,
        Command::Doctor(args) => doctor::run(&args)?,
        Command::Completions { shell } => manual::completions(shell)?,
        Command::Man => manual::man()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    download_bar::install();
    let command = Command::try_parse().unwrap_or_else(|error| {
        let text = error.to_string();
        match secrets::hidden(&text) {
            hidden if hidden == text => error.exit(),
            hidden => clap::Error::raw(error.kind(), hidden.trim_start_matches("error: ")).exit(),
        }
    });
    run(command).unwrap_or_else(|error| {
        printer::print_error(&error);
        ExitCode::FAILURE
    })
}

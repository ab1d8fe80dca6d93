//! The `codi` command.

mod args;
mod bench;
mod count;
mod eval;
mod input;
mod model;
mod output;
mod pick;
mod pipeline;
mod printer;
mod properties;
mod serve;
mod snapshot;
mod still;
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

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Count(args) => count::run(&args),
        Command::Pick(args) => pick::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Serve(args) => serve::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Snapshot(args) => snapshot::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Eval(args) => eval::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Bench(args) => bench::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Model(command) => model::run(&command).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        printer::complain(&error);
        ExitCode::FAILURE
    })
}

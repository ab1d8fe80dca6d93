//! The `codi` command.

mod args;
mod bench;
mod count;
mod eval;
mod input;
mod model;
mod output;
mod pipeline;
mod printer;
mod properties;
mod snapshot;
mod still;
mod video;

use std::process::ExitCode;

use clap::Parser;

use args::Command;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Count(args) => count::run(&args),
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

//! The library stays light: every crate is compiled by each program that uses it.

use std::{collections::BTreeSet, process::Command};

const MAX_CRATES: usize = 230;

/// Each `name version` that a build of `package` compiles.
fn crates(package: &str) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args("tree --locked --offline --edges normal,build --prefix none --package".split(' '))
        .arg(package)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter_map(|line| Some(line.split(" (").next()?.into())).collect()
}

fn has(crates: &BTreeSet<String>, name: &str) -> bool {
    crates.iter().any(|entry| entry.split(' ').next() == Some(name))
}

#[test]
fn the_library_has_few_crates_and_no_async_runtime() {
    let crates = crates("codi");
    assert!(has(&crates, "candle-core") && !has(&crates, "tokio"));
    assert!(crates.len() <= MAX_CRATES, "{} crates", crates.len());
}

#[test]
fn ring_is_the_only_crypto_provider() {
    let crates = crates("codi-cli");
    assert!(has(&crates, "ring") && !has(&crates, "aws-lc-rs"));
}

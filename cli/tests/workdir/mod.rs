//! Runs the `codi` command as a user would.

#![allow(dead_code, reason = "each test file uses a part")]

#[path = "../../../tests/common/mod.rs"]
pub mod scene;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Output},
};

use scene::DISCS;
use serde_json::Value;

pub const SAMPLE: &[u8] = include_bytes!("../../../examples/lot.webm");
pub const SAMPLE_BOXES: &str = include_str!("../../../examples/lot.boxes");

/// A working folder with `nine.png`, `six.png` and `lot.webm`.
pub struct Workdir(tempfile::TempDir);

impl Workdir {
    pub fn new() -> Self {
        let dir = Self(tempfile::tempdir().unwrap());
        scene::scene(&DISCS).save(dir.path("nine.png")).unwrap();
        scene::scene(&DISCS[3..]).save(dir.path("six.png")).unwrap();
        fs::write(dir.path("lot.webm"), SAMPLE).unwrap();
        dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_codi"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    pub fn succeeds(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    pub fn results(&self, line: &str) -> Vec<Value> {
        let json = self.succeeds(&format!("count --json {line}"));
        json.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Without the time of day, so that runs can be compared.
    pub fn timeless_results(&self, line: &str) -> Vec<Value> {
        let mut results = self.results(line);
        results.iter_mut().for_each(|result| result["time"] = Value::Null);
        results
    }
}

#[track_caller]
pub fn fails(command: &mut Command, named: &str) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8_lossy(&stderr);
    assert!(
        matches!(status.code(), Some(1 | 2)) && message.contains(named),
        "{command:?}: {status}, {message}"
    );
    String::from_utf8(stdout).unwrap()
}

/// Without it the test is skipped, and says so.
pub fn shared() -> Option<PathBuf> {
    let path = std::env::var_os("CODI_SHARED").map(PathBuf::from);
    if path.is_none() {
        // Not `eprintln!`, which the test runner would swallow.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: CODI_SHARED is not set");
    }
    path
}

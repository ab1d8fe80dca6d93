//! Runs what may block, such as a change of state, off the cameras' shared thread.

use std::time::Duration;

use anyhow::Result;
use tokio::{sync::Semaphore, task, time::timeout};

/// Cameras that fail together must not take a thread each.
static TURNS: Semaphore = Semaphore::const_new(4);
/// Work that takes longer is waiting for something, and must not hold the others up.
const TURN: Duration = Duration::from_millis(250);

pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = TURNS.acquire().await?;
    let mut task = task::spawn_blocking(work);
    if let Ok(outcome) = timeout(TURN, &mut task).await {
        return Ok(outcome?);
    }
    drop(turn);
    Ok(task.await?)
}

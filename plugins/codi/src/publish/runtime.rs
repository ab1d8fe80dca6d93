//! The threads that outputs run on.

use std::{io, sync::Mutex, thread};

use tokio::runtime::{Builder, Handle};

use crate::lock;

/// Runs a task on a thread of its own.
pub(super) fn spawn_thread<F: Future<Output = ()>>(
    name: &str,
    task: impl FnOnce() -> F + Send + 'static,
) -> io::Result<(Handle, thread::JoinHandle<()>)> {
    let runtime = Builder::new_current_thread().thread_name(name).enable_all().build()?;
    let handle = runtime.handle().clone();
    let thread = thread::Builder::new().name(name.into());
    Ok((handle, thread.spawn(move || runtime.block_on(task()))?))
}

/// Runs a task, which must not block, on the one thread that all queues of the process share.
pub(super) fn spawn(task: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    static SHARED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut shared = lock(&SHARED);
    let handle = match shared.take() {
        Some(handle) => handle,
        None => spawn_thread("codi-outputs", std::future::pending)?.0,
    };
    shared.insert(handle).spawn(task);
    Ok(())
}

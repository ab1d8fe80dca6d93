//! Does the work of several threads in one batch.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc},
};

use crate::{Error, Interrupt, Result};

/// The thread that finds the device free takes along the requests that came while it was busy. So a
/// batch never waits to fill, and is as large as the load makes it.
pub(super) struct Batcher<In, Out> {
    max_size: usize,
    state: Mutex<State<In, Out>>,
    batch_ended: Condvar,
}

struct State<In, Out> {
    waiting: VecDeque<(In, mpsc::Sender<Result<Out>>)>,
    is_busy: bool,
}

/// Frees the device, whatever becomes of the batch.
struct Running<'a, In, Out>(&'a Batcher<In, Out>);

impl<In, Out> Drop for Running<'_, In, Out> {
    fn drop(&mut self) {
        self.0.state().is_busy = false;
        self.0.batch_ended.notify_all();
    }
}

impl<In, Out> Batcher<In, Out> {
    pub(super) fn new(max_size: usize) -> Self {
        let state = Mutex::new(State { waiting: VecDeque::new(), is_busy: false });
        Self { max_size, state, batch_ended: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State<In, Out>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `work` gives one result for each input, and must do the same for every caller.
    pub(super) fn run(
        &self,
        input: In,
        work: impl Fn(&[In]) -> Result<Vec<Result<Out>>>,
    ) -> Result<Out> {
        let (sender, receiver) = mpsc::channel();
        self.state().waiting.push_back((input, sender));
        loop {
            let mut state = self.state();
            match receiver.try_recv() {
                Ok(outcome) => return outcome,
                Err(mpsc::TryRecvError::Empty) => {}
                Err(_) => return Err(Error::Inference { cause: "its batch was lost".into() }),
            }
            if std::mem::replace(&mut state.is_busy, true) {
                drop(self.batch_ended.wait(state));
                continue;
            }
            let (_running, size) = (Running(self), state.waiting.len().min(self.max_size));
            let (inputs, senders): (Vec<_>, Vec<_>) = state.waiting.drain(..size).unzip();
            drop(state);
            // One stream's flush must not fail the others.
            let outcomes = Interrupt::default()
                .watch(|| work(&inputs))
                .unwrap_or_else(|error| inputs.iter().map(|_| Err(copy_of(&error))).collect());
            senders.iter().zip(outcomes).for_each(|(to, outcome)| drop(to.send(outcome)));
        }
    }
}

fn copy_of(error: &Error) -> Error {
    match error {
        &Error::OutOfMemory { device } => Error::OutOfMemory { device },
        Error::Device { device, cause } => Error::Device { device: *device, cause: cause.clone() },
        Error::Inference { cause } => Error::Inference { cause: cause.clone() },
        other => Error::Inference { cause: other.to_string() },
    }
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Duration};

    use super::*;

    /// Each thread's outcome, when all have come, in order, while the device was busy.
    fn together(
        max_size: usize,
        work: impl Fn(&[usize]) -> Result<Vec<Result<usize>>> + Sync,
    ) -> [Result<usize>; 3] {
        let (batcher, work) = (&Batcher::new(max_size), &work);
        thread::scope(|scope| {
            batcher.state().is_busy = true;
            let threads = [0, 1, 2].map(|input| {
                let thread = scope.spawn(move || batcher.run(input, work));
                while batcher.state().waiting.len() <= input {
                    thread::sleep(Duration::from_millis(1));
                }
                thread
            });
            drop(Running(batcher));
            threads.map(|thread| thread.join().unwrap())
        })
    }

    #[test]
    fn waiting_requests_go_together_up_to_the_limit() {
        let work = |all: &[usize]| Ok(all.iter().map(|input| Ok(10 * all.len() + input)).collect());
        assert_eq!(together(8, work).map(Result::unwrap), [30, 31, 32]);
        assert_eq!(together(2, work).map(Result::unwrap), [20, 21, 12]);
    }

    #[test]
    fn a_lack_of_memory_is_told_to_all() {
        for outcome in together(8, |_| Err(Error::OutOfMemory { device: crate::Device::Cuda(1) })) {
            let message = outcome.unwrap_err().to_string();
            assert!(message.starts_with("the device \"cuda:1\" is out of memory"), "{message}");
        }
    }
}

//! Does the work of several threads in one batch.

use std::sync::{Mutex, PoisonError, mpsc};

use crate::{Error, Interrupt, Result};

/// Whoever finds the device free takes along all that came while it was busy. So a batch never
/// waits to fill, and is as large as the load makes it.
pub(super) struct Batcher<In, Out> {
    waiting: Mutex<Vec<(In, mpsc::Sender<Result<Out>>)>>,
    device: Mutex<()>,
}

impl<In, Out> Default for Batcher<In, Out> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), device: Mutex::default() }
    }
}

impl<In, Out> Batcher<In, Out> {
    /// `work` gives one output for each input, and must do the same for every caller.
    pub(super) fn run(&self, input: In, work: impl Fn(&[In]) -> Result<Vec<Out>>) -> Result<Out> {
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let (sender, receiver) = mpsc::channel();
        waiting().push((input, sender));
        let _device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(outcome) = receiver.try_recv() {
            return outcome;
        }
        let (inputs, senders): (Vec<_>, Vec<_>) = waiting().drain(..).unzip();
        // One stream's flush must not fail the others.
        match Interrupt::default().watch(|| work(&inputs)) {
            Ok(outputs) => {
                senders.iter().zip(outputs).for_each(|(to, output)| drop(to.send(Ok(output))));
            }
            Err(error) => {
                let cause = match error {
                    Error::Inference { cause } => cause,
                    error => error.to_string(),
                };
                let failure = || Err(Error::Inference { cause: cause.clone() });
                senders.iter().for_each(|to| drop(to.send(failure())));
            }
        }
        receiver.try_recv().map_err(|_| Error::Inference { cause: "its batch was lost".into() })?
    }
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Duration};

    use super::*;

    /// Each thread's outcome, when all have come while the device was busy.
    fn together(work: impl Fn(&[usize]) -> Result<Vec<usize>> + Sync) -> Vec<Result<usize>> {
        let (batcher, work) = (&Batcher::default(), &work);
        thread::scope(|scope| {
            let busy = batcher.device.lock();
            let threads = [0, 1, 2].map(|input| scope.spawn(move || batcher.run(input, work)));
            while batcher.waiting.lock().unwrap().len() < threads.len() {
                thread::sleep(Duration::from_millis(1));
            }
            drop(busy);
            threads.map(|thread| thread.join().unwrap()).into()
        })
    }

    #[test]
    fn those_that_wait_go_together_and_each_gets_its_own() {
        let outcomes = together(|all| Ok(all.iter().map(|own| 10 * all.len() + own).collect()));
        assert_eq!(outcomes.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [30, 31, 32]);
    }

    #[test]
    fn a_lack_of_memory_is_told_to_all() {
        let cause = "DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")";
        for outcome in together(|_| Err(Error::Inference { cause: cause.into() })) {
            let message = outcome.unwrap_err().on(crate::Device::Cuda(1)).to_string();
            assert!(message.starts_with("the device \"cuda:1\" is out of memory"), "{message}");
        }
    }
}

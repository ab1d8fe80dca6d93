//! Lets tests see the tensors inside a network. In other builds it does nothing.

use std::fmt::Display;

use candle_core::Tensor;

#[cfg(not(test))]
pub(crate) fn trace(_name: impl Display, _tensor: &Tensor) {}

#[cfg(test)]
type Traces = std::collections::HashMap<String, Tensor>;

#[cfg(test)]
thread_local!(static TRACES: std::cell::RefCell<Option<Traces>> = const { std::cell::RefCell::new(None) });

#[cfg(test)]
pub(crate) fn trace(name: impl Display, tensor: &Tensor) {
    TRACES.with_borrow_mut(|traces| {
        traces.as_mut().map(|traces| traces.entry(name.to_string()).or_insert(tensor.clone()));
    });
}

/// Runs `work`, and returns the first tensor that it traced under each name.
#[cfg(test)]
pub(crate) fn traced<T>(work: impl FnOnce() -> T) -> (T, Traces) {
    TRACES.set(Some(Traces::new()));
    (work(), TRACES.take().unwrap_or_default())
}

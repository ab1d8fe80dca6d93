//! Takes a counter's messages to the publisher, the status page and the log.

use std::{collections::VecDeque, sync::Arc, time::SystemTime};

use anyhow::{Result, anyhow};
use codi::{Report, Unknown};
use gst::MessageView;
use gstcodi::meta::Count;

use super::{bus::Messages, log, period::Period, publisher::Publisher, status::Status};
use crate::{pipeline::error_in, printer::is_of_a_frame};

const MAX_REMEMBERED_WARNINGS: usize = 64;

pub struct Results {
    messages: Messages,
    status: Arc<Status>,
    publisher: Arc<Publisher>,
    /// A counter that keeps failing gives the same warnings at every attempt.
    warnings: VecDeque<String>,
    has_result: bool,
    pub period: Arc<Period>,
}

impl Results {
    pub fn new(
        messages: Messages,
        status: Arc<Status>,
        publisher: Arc<Publisher>,
        period: Arc<Period>,
    ) -> Self {
        Self { messages, status, publisher, warnings: VecDeque::new(), has_result: false, period }
    }

    /// Handles messages until `task` ends, or until the counter fails.
    pub async fn during<T>(&mut self, task: impl Future<Output = T>) -> Result<T> {
        let mut task = std::pin::pin!(task);
        loop {
            tokio::select! {
                outcome = &mut task => return Ok(outcome),
                message = self.messages.next() => {
                    self.handle(&message.ok_or_else(|| anyhow!("the counter has gone"))?)?;
                }
            }
        }
    }

    /// Handles the messages that have come, and returns the first error.
    pub fn drain(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(message) = self.messages.try_next() {
            outcome = outcome.and(self.handle(&message));
        }
        outcome
    }

    /// A problem that persists is logged once.
    pub fn report_problem(&mut self, problem: String, has_counter_failed: bool) {
        if self.status.set_problem(Some(problem.clone()), has_counter_failed) {
            log(&format!("{}: {problem}", self.status.name));
        }
        // A camera whose counter has never given a result must still be published as unknown.
        if !self.has_result {
            let mut report = Report::default();
            (report.source, report.time) = (self.status.name.clone(), Some(SystemTime::now()));
            report.unknown = Some(Unknown::Starting);
            self.record(&Count::new(report, (1, 1).into()));
        }
    }

    fn handle(&mut self, message: &gst::Message) -> Result<()> {
        match (message.view(), Count::of_message(message)) {
            (_, Some(count)) => self.record(&count),
            (MessageView::Error(_), _) => return Err(error_in(message)),
            (MessageView::Warning(warning), _) => self.log_warning(warning.error().to_string()),
            _ => {}
        }
        Ok(())
    }

    fn record(&mut self, count: &Count) {
        self.has_result = true;
        self.period.set_has_lines(!count.report.lines.is_empty());
        self.publisher.publish(count);
        self.status.record(&count.report);
        let part = if count.report.has_counts() { " in some zones" } else { "" };
        let problem = count.report.unknown.map(|reason| format!("{}{part}", reason.description()));
        if is_of_a_frame(&count.report) && self.status.set_problem(problem.clone(), false) {
            let state = problem.as_deref().unwrap_or("counting again");
            log(&format!("{}: {state}", self.status.name));
        }
    }

    fn log_warning(&mut self, text: String) {
        let is_new = !self.warnings.contains(&text);
        if is_new || self.status.state().problem.is_none() {
            log(&format!("{}: warning: {text}", self.status.name));
        }
        if is_new {
            self.warnings.truncate(MAX_REMEMBERED_WARNINGS - 1);
            self.warnings.push_front(text);
        }
    }
}

//! One line of the report.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Pass,
    /// Only some uses need it.
    Optional,
    Missing,
}

pub struct Finding {
    pub verdict: Verdict,
    fact: String,
    remedy: Option<String>,
}

impl Verdict {
    pub fn finding(self, fact: impl ToString) -> Finding {
        Finding { verdict: self, fact: fact.to_string(), remedy: None }
    }
}

impl Finding {
    pub fn with_remedy(self, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mark = match self.verdict {
            Verdict::Pass => "ok",
            Verdict::Optional => "note",
            Verdict::Missing => "MISSING",
        };
        write!(f, "{mark:8}{}", self.fact)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "\n{:8}{remedy}", ""))
    }
}

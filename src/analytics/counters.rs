//! The totals, which only grow: distinct objects, crossings and gaps.

use std::{collections::HashMap, time::Duration};

use crate::{Direction, Report};

/// Lines and classes go by name, so that their totals outlast an edit of the scene.
#[derive(Clone, Default)]
pub(crate) struct Counters {
    objects: ByClass<u64>,
    /// In and out.
    lines: HashMap<String, ByClass<[u64; 2]>>,
    gaps: u64,
    downtime: Duration,
    resets: u64,
}

#[derive(Clone, Default)]
struct ByClass<T> {
    all: T,
    classes: HashMap<String, T>,
}

impl<T: Copy + Default> ByClass<T> {
    fn of(&self, class: &str) -> T {
        self.classes.get(class).copied().unwrap_or_default()
    }

    fn update(&mut self, class: Option<&str>, change: impl Fn(&mut T)) {
        change(&mut self.all);
        if let Some(class) = class {
            change(self.classes.entry(class.into()).or_default());
        }
    }
}

impl Counters {
    /// Those of an earlier report.
    pub(crate) fn of(report: &Report) -> Self {
        let classes = report.classes.iter();
        let classes = classes.map(|class| (class.name.clone(), class.total.unwrap_or(0))).collect();
        let lines = report.lines.iter().map(|line| {
            let classes = line.classes.iter();
            let classes = classes.map(|class| (class.name.clone(), [class.r#in, class.out]));
            (line.name.clone(), ByClass { all: [line.r#in, line.out], classes: classes.collect() })
        });
        Self {
            objects: ByClass { all: report.total.unwrap_or(0), classes },
            lines: lines.collect(),
            gaps: report.gaps.unwrap_or(0),
            downtime: Duration::from_nanos(report.downtime.unwrap_or(0)),
            resets: report.resets.unwrap_or(0),
        }
    }

    pub(crate) fn reset(&mut self) {
        *self = Self { resets: self.resets.saturating_add(1), ..Self::default() };
    }

    pub(super) fn add_object(&mut self, class: Option<&str>) {
        self.objects.update(class, |total| *total = total.saturating_add(1));
    }

    pub(super) fn add_crossing(&mut self, line: &str, class: Option<&str>, direction: Direction) {
        self.lines.entry(line.into()).or_default().update(class, |totals| {
            let total = &mut totals[usize::from(direction == Direction::Out)];
            *total = total.saturating_add(1);
        });
    }

    pub(crate) fn add_gap(&mut self) {
        self.gaps = self.gaps.saturating_add(1);
    }

    pub(crate) fn add_downtime(&mut self, time: Duration) {
        self.downtime = self.downtime.saturating_add(time);
    }

    /// `report` has the scene's classes and lines.
    pub(crate) fn fill_in(&self, report: &mut Report) {
        report.total = Some(self.objects.all);
        for class in &mut report.classes {
            class.total = Some(self.objects.of(&class.name));
        }
        let none = ByClass::default();
        for line in &mut report.lines {
            let crossings = self.lines.get(&line.name).unwrap_or(&none);
            [line.r#in, line.out] = crossings.all;
            for class in &mut line.classes {
                [class.r#in, class.out] = crossings.of(&class.name);
            }
        }
        report.resets = Some(self.resets).filter(|&resets| resets > 0);
        report.gaps = Some(self.gaps).filter(|&gaps| gaps > 0);
        let nanoseconds = self.downtime.as_nanos().try_into().unwrap_or(u64::MAX);
        report.downtime = report.gaps.map(|_| nanoseconds);
    }
}

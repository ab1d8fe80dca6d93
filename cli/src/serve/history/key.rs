//! Names each number of a result, so that it can be followed over time.

use std::time::Duration;

use codi::{ClassCount, LineClassCount, LineCount, Report};

/// The names are stored in history files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantity {
    /// The steady count.
    Count,
    Free,
    Capacity,
    Total,
    In,
    Out,
    Gaps,
    /// In seconds.
    Downtime,
    Resets,
}

impl Quantity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Free => "free",
            Self::Capacity => "capacity",
            Self::Total => "total",
            Self::In => "in",
            Self::Out => "out",
            Self::Gaps => "gaps",
            Self::Downtime => "downtime",
            Self::Resets => "resets",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        use Quantity::*;
        let all = [Count, Free, Capacity, Total, In, Out, Gaps, Downtime, Resets];
        all.into_iter().find(|quantity| quantity.name() == name)
    }
}

/// One series.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub camera: String,
    /// A line for `in` and `out`, and otherwise a zone. Empty for the whole camera.
    pub place: String,
    /// Empty for all classes together.
    pub class: String,
    pub quantity: Quantity,
}

impl Key {
    pub fn new(camera: &str, place: &str, class: &str, quantity: Quantity) -> Self {
        Self { camera: camera.into(), place: place.into(), class: class.into(), quantity }
    }

    pub(super) fn columns(&self) -> [&str; 4] {
        [&self.camera, &self.place, &self.class, self.quantity.name()]
    }
}

/// Every number of `report` that is known.
pub(super) fn values_of(report: &Report) -> Vec<(Key, f64)> {
    let mut values = Vec::new();
    let mut add = |place: &str, class: &str, quantity, value: Option<f64>| {
        values.extend(value.map(|value| (Key::new(&report.source, place, class, quantity), value)));
    };
    let zones =
        report.zones.iter().map(|zone| (&zone.name[..], [zone.steady, zone.free, zone.capacity]));
    for (place, numbers) in zones.chain([("", [report.steady, report.free, report.capacity])]) {
        for (quantity, number) in
            [Quantity::Count, Quantity::Free, Quantity::Capacity].into_iter().zip(numbers)
        {
            add(place, "", quantity, number.map(f64::from));
        }
    }
    for class in report.classes.iter().filter(|class| !class.name.is_empty()) {
        if report.classes.len() > 1 {
            add("", &class.name, Quantity::Count, class.steady.map(f64::from));
        }
        add("", &class.name, Quantity::Total, class.total.map(|total| total as f64));
    }
    // The lines of a report without a total are placeholders.
    if let Some(total) = report.total {
        add("", "", Quantity::Total, Some(total as f64));
        add("", "", Quantity::Gaps, Some(report.gaps.unwrap_or(0) as f64));
        add("", "", Quantity::Downtime, Some(report.downtime.unwrap_or(0) as f64 / 1e9));
        add("", "", Quantity::Resets, report.resets.map(|resets| resets as f64));
        for line in &report.lines {
            let classes = line.classes.iter().map(|class| (&class.name[..], class.r#in, class.out));
            for (class, inwards, outwards) in classes.chain([("", line.r#in, line.out)]) {
                add(&line.name, class, Quantity::In, Some(inwards as f64));
                add(&line.name, class, Quantity::Out, Some(outwards as f64));
            }
        }
    }
    values
}

/// The reverse of [`values_of`] for a total. Other quantities are ignored.
pub(super) fn set_total(report: &mut Report, Key { place, class, quantity, .. }: &Key, value: f64) {
    let total = value as u64;
    match quantity {
        Quantity::Count | Quantity::Free | Quantity::Capacity => {}
        Quantity::Gaps => report.gaps = Some(total),
        Quantity::Resets => report.resets = Some(total),
        Quantity::Downtime => {
            report.downtime =
                Duration::try_from_secs_f64(value).ok().map(|time| time.as_nanos() as u64)
        }
        Quantity::Total if class.is_empty() => report.total = Some(total),
        Quantity::Total => {
            let mut counts = ClassCount::new(class.clone(), 0);
            counts.total = Some(total);
            report.classes.push(counts);
        }
        Quantity::In | Quantity::Out => {
            let new_line = LineCount::new(place.clone(), Vec::new());
            let line = find_or_add(&mut report.lines, new_line, |line| &line.name);
            let [inwards, outwards] = if class.is_empty() {
                [&mut line.r#in, &mut line.out]
            } else {
                let new_class = LineClassCount::new(class.clone());
                let class = find_or_add(&mut line.classes, new_class, |class| &class.name);
                [&mut class.r#in, &mut class.out]
            };
            *(if *quantity == Quantity::In { inwards } else { outwards }) = total;
        }
    }
}

fn find_or_add<T>(items: &mut Vec<T>, new: T, name: impl Fn(&T) -> &String) -> &mut T {
    let index = items.iter().position(|item| name(item) == name(&new)).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    });
    &mut items[index]
}

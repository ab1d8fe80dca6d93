//! One camera's page: its picture, its numbers and their history.

use codi::{Report, ZoneCount};
use maud::{Markup, html};

use super::{
    Page,
    parts::{condition, figure, meter, picture, tile},
};
use crate::serve::{site_status::SiteStatus, status::Status};

const RANGES: [(&str, &str); 4] =
    [("hour", "Hour"), ("day", "Day"), ("week", "Week"), ("month", "Month")];

pub fn camera(site: &SiteStatus, camera: &Status) -> String {
    let state = camera.state().clone();
    let report = state.report.clone().unwrap_or_default();
    let (spaces, zones): (Vec<_>, Vec<_>) =
        report.zones.iter().partition(|zone| zone.capacity == Some(1));
    let body = html! {
        div #camera data-name=(camera.name) {
            div.column {
                section #picture.card data-live { (picture(&camera.name, &state)) (condition(camera, &state)) }
                (history(&report, &zones, &spaces))
            }
            div.column {
                section #totals.tiles data-live { (totals(&report)) }
                div #details data-live { (classes(&report)) (zone_table(&zones)) (lines(&report)) (space_list(&spaces)) }
            }
        }
    };
    let (style, script) = (include_str!("camera.css"), include_str!("camera.js"));
    Page { camera: Some(&camera.name), style, script, body }.render(site)
}

pub fn no_camera(site: &SiteStatus, name: &str) -> String {
    let body =
        html! { p { "The list has no camera of this name. " a href="./" { "See all cameras." } } };
    Page { camera: Some(name), style: "", script: "", body }.render(site)
}

fn totals(report: &Report) -> Markup {
    html! {
        @if let Some(capacity) = report.capacity {
            (tile("Free spaces", html! { (figure(report.free)) small { " of " (capacity) } }, meter(report.free, capacity)))
        }
        (tile("Count", figure(report.steady), html! {
            @if let Some(total) = report.total { p.faint { (total) " seen so far" } }
        }))
    }
}

fn table(title: &str, columns: [&str; 2], rows: Markup) -> Markup {
    html! {
        section.card data-key=(title) {
            table {
                thead { tr { th { h2 { (title) } } @for column in columns { th { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}

fn classes(report: &Report) -> Markup {
    html! {
        @if report.classes.len() > 1 {
            (table("Classes", ["Count", "Seen so far"], html! {
                @for class in &report.classes {
                    tr { th scope="row" { (class.name) } td { (figure(class.steady)) } td { (figure(class.total)) } }
                }
            }))
        }
    }
}

fn zone_table(zones: &[&ZoneCount]) -> Markup {
    let rows = html! {
        @for zone in zones {
            tr {
                th scope="row" {
                    (zone.name)
                    @if let (Some(capacity), Some(_)) = (zone.capacity, zone.free) { (meter(zone.free, capacity)) }
                }
                td { (figure(zone.steady)) }
                td { @if let Some(capacity) = zone.capacity { (figure(zone.free)) span.faint { " of " (capacity) } } }
            }
        }
    };
    html! { @if !zones.is_empty() { (table("Zones", ["Count", "Free"], rows)) } }
}

fn lines(report: &Report) -> Markup {
    let rows = html! {
        @for line in &report.lines {
            tr { th scope="row" { (line.name) } td { strong { (line.r#in) } } td { strong { (line.out) } } }
            @for class in line.classes.iter().filter(|_| line.classes.len() > 1) {
                tr.part.faint { th scope="row" { (class.name) } td { (class.r#in) } td { (class.out) } }
            }
        }
    };
    html! { @if report.total.is_some() && !report.lines.is_empty() { (table("Lines", ["In", "Out"], rows)) } }
}

fn space_list(spaces: &[&ZoneCount]) -> Markup {
    let state = |space: &ZoneCount| match space.free {
        None => "unknown",
        Some(0) => "taken",
        Some(_) => "free",
    };
    let summary = ["free", "taken", "unknown"].into_iter().filter_map(|name| {
        let number = spaces.iter().filter(|space| state(space) == name).count();
        (number > 0).then(|| format!("{number} {name}"))
    });
    html! {
        @if !spaces.is_empty() {
            section #spaces.card data-key="Spaces" {
                div.heading { h2 { "Spaces" } span.faint { (summary.collect::<Vec<_>>().join(", ")) } }
                ul {
                    @for space in spaces { li class=(state(space)) { (space.name) " " small { (state(space)) } } }
                }
            }
        }
    }
}

/// `camera.js` fills it in.
fn history(report: &Report, zones: &[&ZoneCount], spaces: &[&ZoneCount]) -> Markup {
    let options = |label, parameter, names: Vec<&String>| {
        html! {
            @if !names.is_empty() {
                optgroup label=(label) {
                    @for name in names { option value={ (parameter) ":" (name) } { (name) } }
                }
            }
        }
    };
    html! {
        section #history.card {
            div.heading {
                h2 { "History" }
                select #subject aria-label="What to plot" data-live {
                    option value="" { "Whole camera" }
                    (options("Lines", "line", report.lines.iter().map(|line| &line.name).collect()))
                    (options("Zones", "zone", zones.iter().map(|zone| &zone.name).collect()))
                    (options("Spaces", "zone", spaces.iter().map(|space| &space.name).collect()))
                }
                div #ranges.choice role="group" aria-label="Range" {
                    @for (range, label) in RANGES { button data-range=(range) { (label) } }
                }
                div.choice {
                    button #earlier aria-label="Earlier" { "‹" }
                    button #later aria-label="Later" { "›" }
                }
            }
            div #plot tabindex="0" role="group" aria-label="Plot. The arrow keys read its values" {
                div #drawing {}
                div #cursor hidden {}
                div #tooltip role="status" hidden {}
                p #notice.faint hidden {}
            }
            div.foot {
                p { span #period {} span #summary.faint {} }
                a #export.button download="history.csv" { "Download CSV" }
            }
        }
    }
}

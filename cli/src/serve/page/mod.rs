//! The pages of `codi serve`. They are rendered here, and `live.js` fetches them again and again:
//! it updates each element that has `data-live`.

mod camera;
mod overview;
mod parts;
mod plot;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use camera::{camera, no_camera};
pub use overview::overview;
pub use plot::plot;

use super::site_status::{Problem, SiteStatus};
use crate::shard::Shard;

const STYLE: &str = concat!(include_str!("../../theme.css"), include_str!("style.css"));
const MAX_NAMED_CAMERAS: usize = 5;

/// What differs between the pages.
struct Page<'a> {
    /// `None` for the overview.
    camera: Option<&'a str>,
    style: &'static str,
    script: &'static str,
    body: Markup,
}

impl Page<'_> {
    fn render(&self, site: &SiteStatus) -> String {
        let concerns_page = |problem: &Problem| {
            let is_named = |name| problem.cameras.iter().any(|camera| camera == name);
            problem.cameras.is_empty() || self.camera.is_none_or(is_named)
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                link rel="icon" href="data:,";
                title { @if let Some(name) = self.camera { (name) " · " } "codi serve" }
                style { (PreEscaped(STYLE)) (PreEscaped(self.style)) }
                header {
                    a.brand href="./" { (PreEscaped(include_str!("logo.svg"))) "codi" }
                    @if let Some(name) = self.camera {
                        a.faint href="./" { "Cameras" } span.faint { "/" } h1 { (name) }
                    } @else {
                        h1 { "Cameras" }
                    }
                    @if site.shard != Shard::ALL { span.shard.faint { "shard " (site.shard) } }
                }
                p #lost role="alert" hidden { "The server does not answer. These figures are old." }
                main {
                    ul #problems data-live {
                        @for problem in site.problems().into_iter().filter(concerns_page) { (notice(&problem)) }
                    }
                    (self.body)
                }
                script type="module" { (PreEscaped(include_str!("live.js"))) (PreEscaped(self.script)) }
            }
        };
        page.into_string()
    }
}

fn notice(Problem { message, cameras, .. }: &Problem) -> Markup {
    let (named, others) = cameras.split_at(cameras.len().min(MAX_NAMED_CAMERAS));
    html! {
        li {
            @if !named.is_empty() {
                b { (named.join(", ")) @if !others.is_empty() { " and " (others.len()) " more" } } ": "
            }
            (message)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use codi::{Report, Unknown};

    use super::*;
    use crate::{
        printer::tests::partly_blind,
        serve::{descriptors::Descriptors, status::Status},
    };

    fn site_of(reports: &[Report]) -> SiteStatus {
        crate::pipeline::init().unwrap();
        let status = |(number, report): (usize, &Report)| {
            let status = Status::new(&format!("lot {number}"), Arc::default());
            status.record(&report.clone().into());
            Arc::new(status)
        };
        let statuses = Mutex::new(reports.iter().enumerate().map(status).collect());
        let descriptors = Descriptors::new(Arc::default()).unwrap().into();
        SiteStatus::new(statuses.into(), Arc::default(), descriptors, Shard::ALL, Vec::new)
    }

    /// The words that a reader sees.
    fn text(page: String) -> String {
        let main = page.split("<main>").nth(1).unwrap().split("</main>").next().unwrap();
        let texts = main.split('<').filter_map(|tag| Some(tag.split_once('>')?.1));
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_partly_blind_camera_shows_its_picture_and_its_good_zones_but_no_total() {
        let page_of = |report| {
            let site = site_of(&[report]);
            camera(&site, &site.cameras()[0])
        };
        let (mut report, page) = (partly_blind(), page_of(partly_blind()));
        assert!(page.contains("<img"));
        let words = text(page);
        for part in
            ["Count ?", "Free spaces ?", "north 7 3 of 10", "south ? ? of 10", "space 2 unknown"]
        {
            assert!(words.contains(part), "{part} in {words}");
        }
        report.zones.retain(|zone| zone.unknown.is_some());
        assert!(!page_of(report).contains("<img"));
    }

    #[test]
    fn the_sites_free_spaces_are_a_lower_bound_while_a_lot_is_unknown() {
        let mut lot = Report::new("lot", 640, 360, Vec::new());
        (lot.capacity, lot.free) = (Some(20), Some(6));
        let mut gate = Report::default();
        (gate.unknown, gate.total) = (Some(Unknown::Silent), Some(0));
        for (reports, expected) in [
            (vec![lot.clone(), lot.clone(), gate], "Free spaces 12 of 40"),
            (vec![lot.clone(), partly_blind()], "Free spaces at least 6 of 40"),
            (vec![partly_blind()], "Free spaces ? of 20"),
        ] {
            let words = text(overview(&site_of(&reports)));
            assert!(words.contains(expected), "{expected} in {words}");
        }
    }
}

//! The flags that switch the parts of the overlay.

use clap::Args;

/// Each is a property of `codioverlay`, after `show-`.
const PARTS: [&str; 7] = ["points", "boxes", "trails", "ids", "zones", "lines", "totals"];

#[derive(Args, Clone, Default)]
pub struct Overlay {
    /// Also draw these on annotated pictures: boxes, trails, ids
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = part)]
    show: Vec<&'static str>,
    /// Leave these out of annotated pictures: points, zones, lines, totals
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = part)]
    hide: Vec<&'static str>,
}

impl Overlay {
    /// `codioverlay` and its properties, for a pipeline's description.
    pub fn element(&self) -> String {
        let shown = self.show.iter().map(|part| format!(" show-{part}=true"));
        let hidden = self.hide.iter().map(|part| format!(" show-{part}=false"));
        format!("codioverlay{}", shown.chain(hidden).collect::<String>())
    }
}

fn part(text: &str) -> Result<&'static str, String> {
    let found = PARTS.into_iter().find(|part| part.eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| format!("the parts are {}", PARTS.join(", ")))
}

//! The shapes and texts of a plot, and their rendering as SVG or as pixels.

use anyhow::Result;
use image::{Rgb, RgbImage};
use kurbo::{BezPath, Line, PathEl, Point, Rect, Shape};
use maud::{Markup, html};
use pangocairo::{cairo, functions as pango_cairo, pango};

const FONT_SIZE: f64 = 12.0;
const DASH: f64 = 5.0;

/// What a mark stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Count,
    Capacity,
    In,
    Out,
    Gap,
    Grid,
    Label,
    Paper,
}

impl Ink {
    /// Its class, by which a page's style sheet may recolour it, and its colour on white.
    pub fn style(self) -> (&'static str, u32) {
        match self {
            Self::Count => ("count", 0x1769c2),
            Self::Capacity => ("capacity", 0xa86400),
            Self::In => ("in", 0x1769c2),
            Self::Out => ("out", 0xd9600f),
            Self::Gap => ("gap", 0xd03a2b),
            Self::Grid => ("grid", 0xe1e5eb),
            Self::Label => ("label", 0x3d4856),
            Self::Paper => ("paper", 0xffffff),
        }
    }

    fn is_dashed(self) -> bool {
        self == Self::Capacity
    }
}

/// Which part of a text is at its position.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) enum Mark {
    Fill { path: BezPath, ink: Ink, opacity: f64 },
    Stroke { path: BezPath, ink: Ink, width: f64 },
    Text { at: Point, anchor: Anchor, text: String, is_bold: bool },
}

impl Mark {
    pub(super) fn line(from: impl Into<Point>, to: impl Into<Point>, ink: Ink, width: f64) -> Self {
        Self::Stroke { path: Line::new(from, to).to_path(0.1), ink, width }
    }

    pub(super) fn text(at: impl Into<Point>, anchor: Anchor, text: String) -> Self {
        Self::Text { at: at.into(), anchor, text, is_bold: false }
    }

    fn ink(&self) -> Ink {
        match *self {
            Self::Fill { ink, .. } | Self::Stroke { ink, .. } => ink,
            Self::Text { .. } => Ink::Label,
        }
    }

    fn svg(&self) -> Markup {
        let (class, colour) = self.ink().style();
        html! {
            g class=(class) color=(format!("#{colour:06x}")) {
                @match self {
                    Self::Fill { path, opacity, .. } => {
                        path d=(path.to_svg()) fill="currentColor" fill-opacity=(format!("{opacity:.3}")) {}
                    }
                    Self::Stroke { path, ink, width } => {
                        path d=(path.to_svg()) fill="none" stroke="currentColor" stroke-width=(width)
                            stroke-linejoin="round" stroke-dasharray=[ink.is_dashed().then_some(DASH)] {}
                    }
                    Self::Text { at, anchor, text, is_bold } => {
                        text x=(at.x) y=(at.y + FONT_SIZE / 3.0) fill="currentColor"
                            text-anchor=(["start", "middle", "end"][*anchor as usize])
                            font-weight=[is_bold.then_some("bold")] { (text) }
                    }
                }
            }
        }
    }

    fn paint(&self, context: &cairo::Context) -> Result<(), cairo::Error> {
        let [_, red, green, blue] =
            self.ink().style().1.to_be_bytes().map(|byte| f64::from(byte) / 255.0);
        context.set_source_rgb(red, green, blue);
        match self {
            Self::Fill { path, opacity, .. } => {
                context.set_source_rgba(red, green, blue, *opacity);
                trace(path, context);
                context.fill()
            }
            Self::Stroke { path, ink, width } => {
                context.set_line_width(*width);
                context.set_dash(if ink.is_dashed() { &[DASH] } else { &[] }, 0.0);
                trace(path, context);
                context.stroke()
            }
            Self::Text { at, anchor, text, is_bold } => {
                let layout = pango_cairo::create_layout(context);
                let mut font = pango::FontDescription::from_string(if *is_bold {
                    "Sans Bold"
                } else {
                    "Sans"
                });
                font.set_absolute_size(FONT_SIZE * f64::from(pango::SCALE));
                layout.set_font_description(Some(&font));
                layout.set_text(text);
                let (width, height) = layout.pixel_size();
                context.move_to(
                    at.x - f64::from(*anchor as i32 * width) / 2.0,
                    at.y - f64::from(height) / 2.0,
                );
                pango_cairo::show_layout(context, &layout);
                Ok(())
            }
        }
    }
}

fn trace(path: &BezPath, context: &cairo::Context) {
    for element in path {
        match (element, element.end_point()) {
            (PathEl::MoveTo(to), _) => context.move_to(to.x, to.y),
            (_, Some(to)) => context.line_to(to.x, to.y),
            (_, None) => context.close_path(),
        }
    }
}

/// Headings and plots, one under the other.
pub struct Drawing {
    size: Rect,
    margin: f64,
    pub(super) marks: Vec<Mark>,
}

impl Drawing {
    /// For a page, which gives it a background and a margin.
    pub fn new(width: f64) -> Self {
        Self { size: Rect::new(0.0, 0.0, width, 0.0), margin: 0.0, marks: Vec::new() }
    }

    /// For a file.
    pub fn on_paper(width: f64) -> Self {
        const MARGIN: f64 = 16.0;
        Self { size: Rect::new(0.0, 0.0, width, MARGIN), margin: MARGIN, marks: Vec::new() }
    }

    pub fn heading(&mut self, text: String) {
        let area = self.extend(super::ROW);
        let at = Point::new(area.x0, area.center().y);
        self.marks.push(Mark::Text { at, anchor: Anchor::Start, text, is_bold: true });
    }

    /// Makes room at the foot.
    pub(super) fn extend(&mut self, height: f64) -> Rect {
        self.size.y1 += height;
        let bottom = self.size.y1 - self.margin / 2.0;
        Rect::new(self.margin, bottom - height, self.size.x1 - self.margin, bottom)
    }

    fn paper(&self) -> Option<Mark> {
        let path = self.size.to_path(0.1);
        (self.margin > 0.0).then_some(Mark::Fill { path, ink: Ink::Paper, opacity: 1.0 })
    }

    pub fn svg(&self) -> Markup {
        let (width, height) = (self.size.width(), self.size.height());
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } font-family="sans-serif" font-size=(FONT_SIZE) {
                @for mark in self.paper().iter().chain(&self.marks) { (mark.svg()) }
            }
        }
    }

    /// With `zoom` pixels for each of the SVG's.
    pub fn picture(&self, zoom: f64) -> Result<RgbImage> {
        let [width, height] =
            [self.size.width(), self.size.height()].map(|side| (zoom * side) as i32);
        let mut surface = cairo::ImageSurface::create(cairo::Format::Rgb24, width, height)?;
        let context = cairo::Context::new(&surface)?;
        context.scale(zoom, zoom);
        context.set_line_join(cairo::LineJoin::Round);
        self.paper().iter().chain(&self.marks).try_for_each(|mark| mark.paint(&context))?;
        drop(context);
        let row = surface.stride() as usize / 4;
        let bytes = surface.data()?;
        let (pixels, _) = bytes.as_chunks::<4>();
        Ok(RgbImage::from_fn(width as u32, height as u32, |x, y| {
            let [_, rgb @ ..] =
                u32::from_ne_bytes(pixels[y as usize * row + x as usize]).to_be_bytes();
            Rgb(rgb)
        }))
    }
}

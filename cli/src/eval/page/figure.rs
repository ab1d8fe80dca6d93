//! A picture with its marks, which differ in shape as well as in colour.

use anyhow::Result;
use base64::prelude::*;
use image::{DynamicImage, codecs::jpeg::JpegEncoder};
use kurbo::{Point, Rect};
use maud::{Markup, html};

use super::Entry;
use crate::{
    eval::{
        metrics::{bounds, median},
        sets::Polygon,
    },
    still,
};

const JPEG_QUALITY: u8 = 80;

/// Its check boxes hide each kind of mark.
pub fn key() -> Markup {
    let (centre, frame) = (Point::new(10.0, 10.0), rectangle(Rect::new(3.0, 4.0, 17.0, 16.0)));
    let kinds = [
        ("hit", "matched point", dot(centre, 4.0)),
        ("stray", "false point", cross(centre, 5.0)),
        ("missed", "missed object", frame.clone()),
        ("exemplar", "exemplar", frame.clone()),
        ("box", "predicted box", frame),
        (
            "region",
            "labelled region",
            polygon(&vec![[6.0, 4.0], [18.0, 4.0], [14.0, 16.0], [2.0, 16.0]]),
        ),
    ];
    html! {
        div.key {
            @for (class, name, path) in kinds {
                label {
                    input type="checkbox" name=(class) checked[class != "box"];
                    svg viewBox="0 0 20 20" { (marks(class, &path)) }
                    (name)
                }
            }
        }
    }
}

/// The picture is stored with at most this many `pixels`.
pub fn figure(entry: &Entry, shots: usize, pixels: usize) -> Result<Markup> {
    let Entry { id, sample, outcome } = entry;
    let picture = DynamicImage::from(still::to_image(&sample.picture()?)?);
    let (width, height, mut jpeg) = (picture.width(), picture.height(), Vec::new());
    let scale = (pixels as f64 / f64::from(width * height)).sqrt();
    let shrunk = |side: u32| (f64::from(side) * scale).ceil() as u32;
    let stored =
        if scale < 1.0 { picture.thumbnail(shrunk(width), shrunk(height)) } else { picture };
    stored.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY))?;

    let sides = sample.objects.iter().map(|rect| rect.width.min(rect.height)).collect();
    let side = f64::from(width.max(height));
    let radius =
        median(sides).map_or(side, |object| object / 5.0).clamp(side / 300.0, side / 110.0);
    let points = |matched: bool, shape: fn(Point, f64) -> String| -> String {
        let points = outcome.points.iter().filter(|point| point.object.is_some() == matched);
        points.map(|point| shape(point.at, radius)).collect()
    };
    let objects = sample.objects.iter().zip(&outcome.found);
    let missed = objects.filter(|&(_, found)| !found).map(|(rect, _)| bounds(rect));
    let exemplars = sample.exemplars.iter().take(shots).filter(|_| sample.exemplar_image.is_none());
    let boxes = outcome.points.iter().filter_map(|point| point.rect);
    Ok(html! {
        figure {
            svg viewBox={ "0 0 " (width) " " (height) } style={ "--aspect:" (width) "/" (height) } {
                image width=(width) height=(height) preserveAspectRatio="none"
                    href={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) } {}
                @if let Some(region) = &sample.region {
                    mask id={ (id) "-region" } {
                        rect width=(width) height=(height) fill="#fff" {}
                        // One path each: as one, overlapping polygons could cancel.
                        @for outline in region { path d=(polygon(outline)) {} }
                    }
                    rect.region width=(width) height=(height) opacity="0.5" mask={ "url(#" (id) "-region)" } {}
                    (marks("region", &region.iter().map(polygon).collect::<String>()))
                }
                (marks("box", &boxes.map(rectangle).collect::<String>()))
                (marks("exemplar", &exemplars.map(bounds).map(rectangle).collect::<String>()))
                (marks("missed", &missed.map(rectangle).collect::<String>()))
                (marks("hit", &points(true, dot)))
                (marks("stray", &points(false, cross)))
            }
            figcaption { (entry.caption()) }
        }
    })
}

/// Edged in black, to show on any background.
fn marks(class: &str, path: &str) -> Markup {
    html! { @if !path.is_empty() { g class=(class) { path.edge d=(path) {} path d=(path) {} } } }
}

fn dot(at: Point, radius: f64) -> String {
    let (x, y, across) = (at.x - radius, at.y, 2.0 * radius);
    format!("M{x:.1} {y:.1}a.1 .1 0 1 0 {across:.1} 0a.1 .1 0 1 0-{across:.1} 0")
}

fn cross(at: Point, radius: f64) -> String {
    let (x, y, side) = (at.x - radius, at.y - radius, 2.0 * radius);
    format!("M{x:.1} {y:.1}l{side:.1} {side:.1}m0-{side:.1}l-{side:.1} {side:.1}")
}

fn rectangle(Rect { x0, y0, x1, y1 }: Rect) -> String {
    format!("M{x0:.1} {y0:.1}H{x1:.1}V{y1:.1}H{x0:.1}Z")
}

fn polygon(corners: &Polygon) -> String {
    let corners: Vec<_> = corners.iter().map(|[x, y]| format!("{x:.1} {y:.1}")).collect();
    if corners.is_empty() { String::new() } else { format!("M{}Z", corners.join(" ")) }
}

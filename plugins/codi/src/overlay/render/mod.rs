//! Turns figures and outlines into pixels. Cairo draws each once, as a sprite in the frame's own
//! format, so a frame costs only the blending of the pixels that sprites cover.
//!
//! Lengths are in square units of a pixel's height, so that dots are round on the screen.

mod backdrop;
mod cache;
mod composition;
mod figure;
mod paint;
mod planes;
mod sprite;

use std::sync::Arc;

use gst_video::{VideoFrameRef, VideoInfo, VideoOverlayCompositionMeta};
use kurbo::{Point, Size};

use crate::video;
use backdrop::Backdrop;
pub(super) use backdrop::{Fill, Outline};
use cache::Cache;
use composition::Composer;
pub(super) use figure::{Figure, Length};
use planes::Planes;
use sprite::{Sprite, Stamp};

pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The frames that are drawn on.
struct Target {
    /// Of the sprites: the frames' own format, or that of a composition.
    planes: Planes,
    pixels: [i32; 2],
    pixel_aspect: f64,
}

pub(super) struct Canvas {
    info: VideoInfo,
    target: Target,
    font: pango::FontDescription,
    /// `None` if this element blends.
    composer: Option<Composer>,
    backdrop: Backdrop,
    /// By figure, and by its place within a block of pixels that share their chroma.
    sprites: Cache<(Figure, [i32; 2]), Arc<Sprite>>,
    text_widths: Cache<(String, Length), f64>,
    /// The present frame's figures, from the bottom up.
    stamps: Vec<Stamp>,
}

impl Canvas {
    /// If it `attaches`, downstream draws a composition and the pixels stay as they are.
    pub(super) fn new(info: &VideoInfo, attaches: bool, font: &str) -> Result<Self> {
        let target = Target {
            planes: if attaches { composition::planes()? } else { Planes::of(info) },
            pixels: [info.width() as i32, info.height() as i32],
            pixel_aspect: video::ratio(info.par()),
        };
        Ok(Self {
            info: info.clone(),
            backdrop: Backdrop::new(&target),
            target,
            font: pango::FontDescription::from_string(font),
            composer: attaches.then(Composer::default),
            sprites: Cache::default(),
            text_widths: Cache::default(),
            stamps: Vec::new(),
        })
    }

    pub(super) fn size(&self) -> Size {
        let [width, height] = self.target.pixels.map(f64::from);
        Size::new(width * self.target.pixel_aspect, height)
    }

    /// The size in the font's description, if it has one.
    pub(super) fn font_size(&self) -> Option<f64> {
        Some(f64::from(self.font.size()) / f64::from(pango::SCALE)).filter(|&size| size > 0.0)
    }

    pub(super) fn text_width(&mut self, text: &str, size: Length) -> Result<f64> {
        self.text_widths.get((text.into(), size), |_| {
            let width = figure::layout(&self.font, text, size)?.pixel_size().0;
            Ok((width.into(), text.len()))
        })
    }

    /// The pixel that holds `at`.
    pub(super) fn pixel(&self, at: Point) -> [i32; 2] {
        // Far outside any frame, and far from overflow.
        const MAX: f64 = 1e6;
        [at.x / self.target.pixel_aspect, at.y].map(|at| at.clamp(-MAX, MAX).floor() as i32)
    }

    /// They lie under every figure, and are cut off outside `visible`.
    pub(super) fn set_outlines(
        &mut self,
        outlines: Vec<Outline>,
        visible: kurbo::Rect,
    ) -> Result<()> {
        self.backdrop.update(outlines, visible, &self.target)
    }

    pub(super) fn put(&mut self, figure: Figure, at: Point) -> Result<()> {
        self.put_on_pixel(figure, self.pixel(at))
    }

    pub(super) fn put_on_pixel(&mut self, figure: Figure, [x, y]: [i32; 2]) -> Result<()> {
        let block = self.target.planes.block;
        let phase = [x.rem_euclid(block[0]), y.rem_euclid(block[1])];
        let sprite = self.sprites.get((figure, phase), |(figure, _)| {
            let sprite = figure.render(phase, &self.font, &self.target)?;
            let bytes = sprite.bytes();
            Ok((sprite.into(), bytes))
        })?;
        self.stamps.push(Stamp { sprite, at: [x - phase[0], y - phase[1]] });
        Ok(())
    }

    /// Puts all that has been drawn on `buffer`, and starts the next frame.
    pub(super) fn finish(&mut self, buffer: &mut gst::BufferRef) -> Result<()> {
        let stamps: Vec<_> = self.backdrop.stamps().cloned().chain(self.stamps.drain(..)).collect();
        self.sprites.evict();
        self.text_widths.evict();
        if stamps.is_empty() {
            return Ok(());
        }
        match &mut self.composer {
            Some(composer) => {
                if let Some(composition) = composer.compose(stamps, &self.target)? {
                    let _ = VideoOverlayCompositionMeta::add(buffer, &composition);
                }
                Ok(())
            }
            None => {
                let mut frame = VideoFrameRef::from_buffer_ref_writable(buffer, &self.info)?;
                sprite::blend(&stamps, &self.target.planes, &mut frame)
            }
        }
    }
}

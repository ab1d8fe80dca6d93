//! A thumbnail that travels with a counted frame. With it `codioverlay` checks that the picture is
//! where it thinks, after elements that it does not know.

use std::sync::atomic::{AtomicUsize, Ordering};

use gst::{glib, meta::CustomMeta};
use gst_video::{VideoFrameExt, VideoFrameRef, VideoInfo};
use kurbo::Point;

pub(super) const META_NAME: &str = "GstCodiFingerprintMeta";

/// Cells along each side of the frame, and samples along each side of a cell.
const CELLS: usize = 24;
const SAMPLES: usize = 5;
/// An edge is a step of at least this many levels of luma between two cells.
const MIN_STEP: f64 = 8.0;
/// With fewer edges, a picture is too plain to tell where it is.
const MIN_EDGES: usize = 12;
/// Only the strongest are compared, since scaling and compression change those the least.
const MAX_EDGES: usize = 256;
/// The share by which an edge's step may change.
const STEP_TOLERANCE: f64 = 0.35;

static READERS: AtomicUsize = AtomicUsize::new(0);

/// Frames get fingerprints only while one of these exists.
pub(crate) struct FingerprintReader(());

impl Default for FingerprintReader {
    fn default() -> Self {
        READERS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for FingerprintReader {
    fn drop(&mut self) {
        READERS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The mean luma of each cell, row by row.
pub(crate) struct Fingerprint(glib::Bytes);

impl Fingerprint {
    /// A frame that cannot be read gets none.
    pub(crate) fn attach(buffer: &mut gst::BufferRef, info: &VideoInfo) {
        if READERS.load(Ordering::Relaxed) == 0 {
            return;
        }
        let levels = cell_levels(buffer, info, Some).and_then(|cells| cells.into_iter().collect());
        if let Some(levels) = levels
            && let Ok(mut meta) = CustomMeta::add(buffer, META_NAME)
        {
            meta.mut_structure().set("luma", glib::Bytes::from_owned::<Vec<u8>>(levels));
        }
    }

    pub(super) fn remove(buffer: &mut gst::BufferRef) {
        if let Ok(meta) = CustomMeta::from_mut_buffer(buffer, META_NAME) {
            // It fails only for a meta that a pool has locked, and no pool has this one.
            let _ = meta.remove();
        }
    }

    pub(crate) fn of_buffer(buffer: &gst::BufferRef) -> Option<Self> {
        let luma: glib::Bytes =
            CustomMeta::from_buffer(buffer, META_NAME).ok()?.structure().get("luma").ok()?;
        (luma.len() == CELLS * CELLS).then_some(Self(luma))
    }

    /// The share of its edges that `buffer` has where `place` puts them, or `None` if there are too
    /// few to tell. `place` is from fractions of the counted frame's sides to those of `buffer`'s.
    pub(crate) fn agreement(
        &self,
        buffer: &gst::BufferRef,
        info: &VideoInfo,
        place: impl Fn(Point) -> Option<Point>,
    ) -> Option<f64> {
        let found = cell_levels(buffer, info, place)?;
        let across =
            (0..CELLS * CELLS).filter(|cell| cell % CELLS > 0).map(|cell| (cell - 1, cell));
        let down = (CELLS..CELLS * CELLS).map(|cell| (cell - CELLS, cell));
        let step = |from: u8, to: u8| f64::from(to) - f64::from(from);
        let mut edges: Vec<_> = across
            .chain(down)
            .filter_map(|(a, b)| Some((step(self.0[a], self.0[b]), step(found[a]?, found[b]?))))
            .filter(|(counted, _)| counted.abs() >= MIN_STEP)
            .collect();
        if edges.len() < MIN_EDGES {
            return None;
        }
        edges.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        let mut gains: Vec<_> =
            edges.iter().take(MAX_EDGES).map(|(counted, now)| now / counted).collect();
        gains.sort_by(f64::total_cmp);
        // The contrast may have been changed, but it has not been inverted.
        let median = gains[gains.len() / 2];
        let agreeing = gains.iter().filter(|&gain| (gain - median).abs() < STEP_TOLERANCE * median);
        Some(agreeing.count() as f64 / gains.len() as f64)
    }
}

/// A cell that `place` puts partly outside the frame is `None`.
fn cell_levels(
    buffer: &gst::BufferRef,
    info: &VideoInfo,
    place: impl Fn(Point) -> Option<Point>,
) -> Option<Vec<Option<u8>>> {
    let frame = VideoFrameRef::from_buffer_ref_readable(buffer, info).ok()?;
    let weights: &[usize] = if info.is_rgb() { &[77, 150, 29] } else { &[256] };
    let narrowed = crate::video::luma_in_8_bits(&frame);
    let component = |(index, &weight): (u32, &usize)| {
        if let Some(luma) = &narrowed {
            return Some((&luma[..], info.width() as usize, 1, weight));
        }
        let plane = frame.plane_data(frame.comp_plane(index)).ok()?;
        let stride = usize::try_from(frame.comp_stride(index)).ok()?;
        let step = usize::try_from(frame.comp_pstride(index)).ok()?;
        Some((plane.get(frame.comp_poffset(index) as usize..)?, stride, step, weight))
    };
    let components: Vec<_> = (0..).zip(weights).map(component).collect::<Option<_>>()?;
    // No two samples of a cell share a row or a column, so that thin lines are not missed.
    let fraction = |sample: usize, shift: usize| {
        ((sample * SAMPLES + shift % SAMPLES) as f64 + 0.5) / (CELLS * SAMPLES * SAMPLES) as f64
    };
    let pixel = |at: f64, side: u32| ((at * f64::from(side)) as u32).min(side.max(1) - 1) as usize;
    let level = |cell: usize| {
        let mut sum = 0;
        for row in (0..SAMPLES).map(|row| cell / CELLS * SAMPLES + row) {
            for column in (0..SAMPLES).map(|column| cell % CELLS * SAMPLES + column) {
                let at = place(Point::new(fraction(column, row), fraction(row, column)))?;
                let (x, y) = (pixel(at.x, info.width()), pixel(at.y, info.height()));
                for &(bytes, stride, step, weight) in &components {
                    sum += weight * usize::from(*bytes.get(y * stride + x * step)?);
                }
            }
        }
        Some((sum / (256 * SAMPLES * SAMPLES)) as u8)
    };
    Some((0..CELLS * CELLS).map(level).collect())
}

//! Shows a frame as the camera would have seen it before it moved.

use super::{Homography, signature::Signature};
use crate::{Picture, Rect, Result};

/// What the frame does not reach.
const BACKDROP: u8 = 110;

/// Keeps its last picture, so that a still scene costs next to nothing.
#[derive(Default)]
pub(crate) struct Rectifier(Option<(Signature, Homography, Picture)>);

impl Rectifier {
    /// The reference's view of `frame`, at a width and a height.
    pub(crate) fn rectify(
        &mut self,
        frame: &Picture,
        alignment: Homography,
        size: [u32; 2],
    ) -> Result<Picture> {
        let signature = Signature::new(frame);
        match self.0.take() {
            Some(last)
                if last.1 == alignment
                    && last.2.size() == size
                    && last.0.is_same_as(&signature) =>
            {
                Ok(self.0.insert(last).2.clone())
            }
            _ => Ok(self
                .0
                .insert((signature, alignment, warped(frame, &alignment, size)?))
                .2
                .clone()),
        }
    }

    pub(crate) fn forget(&mut self) {
        self.0 = None;
    }
}

fn warped(
    frame: &Picture,
    alignment: &Homography,
    size @ [width, height]: [u32; 2],
) -> Result<Picture> {
    // Shrunk first, since interpolation alone would alias.
    let spans = alignment.spans();
    let source_size = [0, 1].map(|axis| {
        frame.size()[axis].min((1.2 * f64::from(size[axis]) / spans[axis]).ceil() as u32).max(1)
    });
    let source = frame.resized(Rect::WHOLE, source_size)?;
    let [columns, rows] = source_size.map(|side| side as usize);
    let pixels = source.as_chunks::<3>().0;
    // The nearest two samples, and the weight of the second in 256ths.
    let neighbours = |share: f64, side: usize| {
        let at = (256.0 * (share * side as f64 - 0.5)) as u32 as usize;
        ((at / 256).min(side - 1), (at / 256 + 1).min(side - 1), at as u32 % 256)
    };

    let mut bytes = vec![BACKDROP; 3 * width as usize * height as usize];
    for (y, row) in bytes.as_chunks_mut::<3>().0.chunks_mut(width as usize).enumerate() {
        let (down, step) = ((y as f64 + 0.5) / f64::from(height), f64::from(width).recip());
        for (x, pixel) in row.iter_mut().enumerate() {
            let at = alignment.apply(((x as f64 + 0.5) * step, down).into());
            if (0.0..=1.0).contains(&at.x) && (0.0..=1.0).contains(&at.y) {
                let ((left, right, a), (top, bottom, b)) =
                    (neighbours(at.x, columns), neighbours(at.y, rows));
                let corners = [(top, left), (top, right), (bottom, left), (bottom, right)]
                    .map(|(y, x)| pixels[y * columns + x]);
                let weights = [(256 - a) * (256 - b), a * (256 - b), (256 - a) * b, a * b];
                for (channel, level) in pixel.iter_mut().enumerate() {
                    let sum: u32 = (0..4)
                        .map(|index| weights[index] * u32::from(corners[index][channel]))
                        .sum();
                    *level = ((sum + (1 << 15)) >> 16) as u8;
                }
            }
        }
    }
    Picture::from_rgb(width, height, 3 * width as usize, &bytes)
}

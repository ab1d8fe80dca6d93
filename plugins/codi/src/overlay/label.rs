//! Sets spans of text on a plate.

use kurbo::{Point, Size, Vec2};

use super::{
    colours::{PLATE, WORDS},
    render::{Canvas, Figure, Result},
    text::{Phrase, Span},
};

// All are relative to the size of the numbers.
const CAPITAL_HEIGHT: f64 = 0.72;
const LINE_HEIGHT: f64 = 1.3;
const SPAN_GAP: f64 = 0.28;
const PHRASE_GAP: f64 = 0.8;
const SYMBOL_WIDTH: f64 = 0.8;
const WORD_SIZE: f64 = 0.72;
const CORNER_RADIUS: f64 = 0.25;
/// In units, unless the numbers are smaller still.
const MIN_WORD_SIZE: f64 = 10.0;

/// Each span is a figure of its own, so that a number can change without the words around it.
pub(super) struct Label {
    pub size: Size,
    /// From the top left corner, the plate first.
    figures: Vec<(Figure, Vec2)>,
}

impl Label {
    /// The phrases follow each other, in rows of at most `max_width` where they can.
    pub(super) fn new(
        canvas: &mut Canvas,
        phrases: &[Phrase],
        size: f64,
        max_width: f64,
    ) -> Result<Self> {
        Self::padded(canvas, phrases, size, max_width, Vec2::new(0.45, 0.1), PLATE)
    }

    /// One span, on a tight plate of this colour.
    pub(super) fn tag(canvas: &mut Canvas, span: Span, size: f64, plate: u32) -> Result<Self> {
        Self::padded(canvas, &[vec![span]], size, f64::INFINITY, Vec2::new(0.22, -0.06), plate)
    }

    fn padded(
        canvas: &mut Canvas,
        phrases: &[Phrase],
        size: f64,
        max_width: f64,
        padding: Vec2,
        plate: u32,
    ) -> Result<Self> {
        let size = size.round().max(1.0);
        let (padding, line) = ((size * padding).round(), (LINE_HEIGHT * size).round());
        let (mut figures, mut pen, mut right) = (Vec::new(), padding, padding.x);
        for phrase in phrases {
            let (first, mut width) = (figures.len(), -SPAN_GAP * size);
            for span in phrase {
                let (figure, offset, advance) = set(canvas, span, size)?;
                width += SPAN_GAP * size;
                figures.push((figure, offset + Vec2::new(width, line / 2.0)));
                width += advance;
            }
            if pen.x > padding.x && pen.x + width + padding.x > max_width {
                pen = Vec2::new(padding.x, pen.y + line);
            }
            figures[first..].iter_mut().for_each(|(_, offset)| *offset = (*offset + pen).round());
            right = right.max(pen.x + width);
            pen.x += width + PHRASE_GAP * size;
        }
        let extent = Size::new(right + padding.x, pen.y + line + padding.y).round();
        let sides = [extent.width.into(), extent.height.into()];
        figures.insert(
            0,
            (
                Figure::Plate { size: sides, radius: (CORNER_RADIUS * size).into(), colour: plate },
                Vec2::ZERO,
            ),
        );
        Ok(Self { size: extent, figures })
    }

    pub(super) fn draw(self, canvas: &mut Canvas, corner: Point) -> Result<()> {
        self.figures
            .into_iter()
            .try_for_each(|(figure, offset)| canvas.put(figure, corner.round() + offset))
    }
}

/// A span's figure, its place from the middle of the row's left edge, and its width.
fn set(canvas: &mut Canvas, span: &Span, size: f64) -> Result<(Figure, Vec2, f64)> {
    let mut text = |text: &str, letters: f64, colour| {
        let width = canvas.text_width(text, letters.into())?;
        let figure = Figure::Text { text: text.into(), size: letters.into(), colour };
        Ok((figure, Vec2::new(0.0, CAPITAL_HEIGHT * size / 2.0), width))
    };
    let symbol = |figure, width: f64| Ok((figure, Vec2::new(width / 2.0 - 0.5, -0.5), width));
    match *span {
        Span::Number(ref number, colour) => text(number, size, colour),
        Span::Words(ref words) => {
            text(words, (WORD_SIZE * size).round().max(MIN_WORD_SIZE.min(size)), WORDS)
        }
        Span::Dot(colour) => {
            symbol(Figure::Dot { radius: (0.22 * size).into(), colour, is_ring: false }, 0.5 * size)
        }
        Span::Arrow(direction, colour) => {
            let (length, degrees) =
                (SYMBOL_WIDTH * size, direction.atan2().to_degrees().round() as i32);
            symbol(Figure::Arrow { length: length.into(), degrees, colour }, length)
        }
    }
}

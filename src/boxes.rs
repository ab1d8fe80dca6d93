//! Exemplar boxes, and the text that users give them in.

use std::{fmt, ops::Deref, str::FromStr};

use crate::{Error, Point, Result};

/// A box in pixels, from its top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    /// All of a picture, in fractions of its sides.
    pub(crate) const WHOLE: Self = Self { x: 0.0, y: 0.0, width: 1.0, height: 1.0 };

    pub(crate) fn scaled(self, across: f64, down: f64) -> Self {
        Self {
            x: self.x * across,
            y: self.y * down,
            width: self.width * across,
            height: self.height * down,
        }
    }

    /// Scaled about its centre.
    pub(crate) fn zoomed(self, factor: f64) -> Self {
        let (width, height) = (self.width * factor, self.height * factor);
        Self {
            x: self.x + (self.width - width) / 2.0,
            y: self.y + (self.height - height) / 2.0,
            width,
            height,
        }
    }

    pub(crate) fn clipped(self, width: u32, height: u32) -> Self {
        let (x, y) = (self.x.max(0.0), self.y.max(0.0));
        let right = (self.x + self.width).min(width.into());
        let bottom = (self.y + self.height).min(height.into());
        Self { x, y, width: right - x, height: bottom - y }
    }

    /// The part that is on a picture of this size, in fractions of its sides, if that is a pixel.
    pub(crate) fn relative_to(self, [width, height]: [u32; 2]) -> Option<Self> {
        let part = Some(self.clipped(width, height)).filter(|part| part.covers_a_pixel())?;
        Some(part.scaled(f64::from(width).recip(), f64::from(height).recip()))
    }

    pub(crate) fn area(self) -> f64 {
        self.width * self.height
    }

    /// The area that it shares with `other`.
    pub(crate) fn overlap(self, other: Self) -> f64 {
        let across = (self.x + self.width).min(other.x + other.width) - self.x.max(other.x);
        let down = (self.y + self.height).min(other.y + other.height) - self.y.max(other.y);
        across.max(0.0) * down.max(0.0)
    }

    /// Intersection over union.
    pub(crate) fn iou(self, other: Self) -> f64 {
        self.overlap(other) / (self.area() + other.area() - self.overlap(other))
    }

    /// How far its centre is from that of `outer`, as a share of the sides of `outer`.
    pub(crate) fn offset_in(self, outer: Self) -> f64 {
        let (centre, other) = (self.zoomed(0.0), outer.zoomed(0.0));
        ((centre.x - other.x) / outer.width).abs().max(((centre.y - other.y) / outer.height).abs())
    }

    /// A point's own box, if the model has given it one.
    pub(crate) fn around(point: &Point) -> Option<Self> {
        let [x, y, width, height] = [point.x, point.y, point.width?, point.height?].map(f64::from);
        Some(Self { x: x - width / 2.0, y: y - height / 2.0, width, height })
    }

    /// The geometric mean of its width and height.
    pub(crate) fn side(self) -> f64 {
        self.area().sqrt()
    }

    pub(crate) fn covers_a_pixel(self) -> bool {
        self.width >= 1.0 && self.height >= 1.0
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{},{},{},{}", self.x, self.y, self.width, self.height)
    }
}

impl FromStr for Rect {
    type Err = Error;

    /// Four numbers, between commas or else between spaces.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = |cause: String| Error::invalid("exemplar box", text, cause);
        let fields: Vec<&str> = match text.contains(',') {
            true => text.split(',').map(str::trim).collect(),
            false => text.split_whitespace().collect(),
        };
        let [x, y, width, height] = fields[..] else {
            let found = fields.len();
            return Err(invalid(format!(
                "expected the 4 values x,y,w,h and found {found}; put \";\" between boxes and \".\" in decimals"
            )));
        };
        let number = |name: &str, field: &str| {
            let value = field.parse().ok().filter(|value: &f64| value.is_finite());
            value.ok_or_else(|| invalid(format!("its {name} is not a number")))
        };
        Ok(Self {
            x: number("x", x)?,
            y: number("y", y)?,
            width: number("width", width)?,
            height: number("height", height)?,
        })
    }
}

/// Up to [`Boxes::MAX`] boxes, none of them empty. It parses from `x,y,w,h;x,y,w,h;…`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Boxes(Vec<Rect>);

impl Boxes {
    /// The maximum number of exemplars in a count.
    pub const MAX: usize = 16;

    /// Fails on too many boxes, or on one without area.
    pub fn new(rects: impl IntoIterator<Item = Rect>) -> Result<Self> {
        let boxes = Self(rects.into_iter().take(Self::MAX + 1).collect());
        if boxes.len() > Self::MAX {
            return Err(Error::invalid(
                "exemplars",
                &boxes,
                format!("there are more than {} boxes", Self::MAX),
            ));
        }
        for rect in boxes.iter() {
            if ![rect.x, rect.y, rect.width, rect.height].into_iter().all(f64::is_finite) {
                return Err(Error::invalid("exemplar box", rect, "a value is not a number"));
            }
            if !rect.covers_a_pixel() {
                let cause = "it has no area: x,y,w,h are pixels, and w and h must be at least 1";
                return Err(Error::invalid("exemplar box", rect, cause));
            }
        }
        Ok(boxes)
    }

    /// The part of each box that is on a picture of this size, in fractions of its sides.
    pub(crate) fn relative_to(&self, width: u32, height: u32) -> Result<Vec<Rect>> {
        if self.are_corners_on(width.into(), height.into()) {
            let cause = "they reach far past the picture, and look like corners: give x,y,w,h";
            return Err(Error::invalid("exemplars", self, cause));
        }
        let relative = |rect: &Rect| {
            rect.relative_to([width, height]).ok_or_else(|| {
                let hint = match rect.x.min(rect.y) < 0.0 {
                    true => "x,y is its top left corner",
                    false => "if it was drawn on a larger one, give that as the exemplar image",
                };
                let cause = format!("it lies outside the {width}×{height} picture; {hint}");
                Error::invalid("exemplar box", rect, cause)
            })
        };
        self.iter().map(relative).collect()
    }

    /// Whether they fit the picture as x1,y1,x2,y2, and plainly do not as x,y,w,h.
    fn are_corners_on(&self, width: f64, height: f64) -> bool {
        const MAX_REACH: f64 = 1.1;
        let fits = |rect: &Rect| {
            (rect.x + 1.0..=width).contains(&rect.width)
                && (rect.y + 1.0..=height).contains(&rect.height)
        };
        let overhangs = |rect: &Rect| {
            rect.x + rect.width > MAX_REACH * width || rect.y + rect.height > MAX_REACH * height
        };
        self.iter().all(fits) && self.iter().any(overhangs)
    }
}

impl Deref for Boxes {
    type Target = [Rect];

    fn deref(&self) -> &[Rect] {
        &self.0
    }
}

impl fmt::Display for Boxes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.iter().map(Rect::to_string).collect::<Vec<_>>().join(";"))
    }
}

impl FromStr for Boxes {
    type Err = Error;

    /// A line break separates boxes too, so that they can be kept in a file.
    fn from_str(text: &str) -> Result<Self> {
        let parts = text.trim_start_matches('\u{feff}').split([';', '\n', '\r']).map(str::trim);
        let rects = parts.filter(|part| !part.is_empty()).take(Self::MAX + 1).map(str::parse);
        Self::new(rects.collect::<Result<Vec<_>>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_text_gives_the_same_boxes() {
        for text in [
            "1,2,30,40;5.5,6,70,80",
            " 1 , 2 , 30.0 , 40 ; 5.50,6,70,80 ; ",
            "\u{feff}1,2,30,40\r\n\r\n5.5,6,70,80\r\n",
            "1 2 30 40;;5.5\t6\t70\t8e1",
        ] {
            assert_eq!(text.parse::<Boxes>().unwrap().to_string(), "1,2,30,40;5.5,6,70,80");
        }
    }

    #[test]
    fn errors_name_the_value_and_the_cause() {
        for (text, value, cause) in [
            ("1,2,3,4;1,2,3", "\"1,2,3\"", "found 3"),
            ("1,5,2,30,40", "1,5,2,30,40", "found 5"),
            ("1,2,wide,4", "1,2,wide,4", "width is not a number"),
            ("1,,3,4", "1,,3,4", "y is not a number"),
            ("NaN,2,3,4", "NaN", "x is not a number"),
            ("1,2,3,inf", "inf", "height is not a number"),
            ("1,2,0,4", "1,2,0,4", "no area"),
            ("1,2,3,-4", "1,2,3,-4", "no area"),
            ("0.1,0.2,0.3,0.4", "0.1,0.2", "are pixels"),
            (&"1,2,3,4;".repeat(17), "…", "more than 16"),
        ] {
            let message = text.parse::<Boxes>().unwrap_err().to_string();
            assert!(message.contains(value) && message.contains(cause), "{message}");
        }
        assert_eq!("1,2,3,4;".repeat(16).parse::<Boxes>().unwrap().len(), 16);
    }

    #[test]
    fn an_overhang_is_clipped_and_a_box_off_the_picture_refused() {
        let relative = |text: &str| text.parse::<Boxes>().unwrap().relative_to(128, 64);
        let clipped = Rect { x: 0.0, y: 0.5, width: 0.25, height: 0.5 };
        assert_eq!(relative("-32,32,64,1e300").unwrap(), [clipped]);
        assert!(relative("5,5,15,15;90,40,110,60").unwrap_err().to_string().contains("corners"));
        assert!(relative("5,5,15,15;90,40,10,60").is_ok());
        for text in ["128,0,10,10", "-20,0,20,10", "5,63.5,10,10"] {
            let message = relative(text).unwrap_err().to_string();
            assert!(message.contains(text) && message.contains("128×64"), "{message}");
        }
    }
}

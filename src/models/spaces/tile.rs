//! Cuts a tile round a space, turned and scaled so that every space lies alike in it.

use kurbo::{Affine, Point, Vec2};

use crate::Picture;

const PATCH: usize = 14;
/// What the picture does not reach.
const BACKDROP: [u8; 3] = [110; 3];
/// Along each side of a tile's pixel. It bounds the cost of a large space.
const MAX_SAMPLES: f64 = 4.0;

/// With the class token, their patches fill whole panels of the 8-bit kernels.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Look {
    Glance,
    /// It costs four glances, and shows enough to tell a neighbour that hides the space.
    Close,
}

impl Look {
    /// The tile's width and height, in pixels.
    pub(super) fn size(self) -> [usize; 2] {
        match self {
            Self::Glance => [5 * PATCH, 3 * PATCH],
            Self::Close => [9 * PATCH, 7 * PATCH],
        }
    }

    /// From a square of side 1 about the origin to what the tile shows.
    pub(crate) fn window(self, space: &Parallelogram) -> Affine {
        // From a low camera a space is thin, and its car stands far above it.
        let (lengths, widths, min_aspect) = match self {
            Self::Glance => (1.3, 1.7, 0.35),
            Self::Close => (1.6, 2.2, 0.45),
        };
        let along = space.along * lengths;
        let across = space.along.turn_90() * widths * space.aspect().max(min_aspect);
        Affine::new([along.x, along.y, across.x, across.y, space.centre.x, space.centre.y])
    }
}

/// Stands for an outline, whatever the number and order of its corners: it has the same moments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parallelogram {
    centre: Point,
    /// The longer side, to the right.
    along: Vec2,
    /// The shorter, clockwise from that.
    side: Vec2,
}

impl Parallelogram {
    /// `None` for an outline with no area.
    pub(crate) fn like(corners: &[Point]) -> Option<Self> {
        let edges = || corners.iter().zip(corners.iter().cycle().skip(1));
        let origin = *corners.first()?;
        let (mut area, mut mean, mut squares) = (0.0, Vec2::ZERO, [0.0; 3]);
        for (from, to) in edges().map(|(&from, &to)| (from - origin, to - origin)) {
            let triangle = from.cross(to) / 2.0;
            area += triangle;
            mean += (from + to) * triangle / 3.0;
            for Vec2 { x, y } in [from, to, from + to] {
                let terms = squares.iter_mut().zip([x * x, x * y, y * y]);
                terms.for_each(|(sum, term)| *sum += term * triangle);
            }
        }
        let Vec2 { x, y } = mean / area;
        let [xx, xy, yy] = [(0, x * x), (1, x * y), (2, y * y)]
            .map(|(index, of_mean)| squares[index] / area - 12.0 * of_mean);

        // The square root of that covariance makes the outline of a square, turned as its edges are.
        let area = (xx * yy - xy * xy).sqrt();
        let root = Affine::new([xx + area, xy, xy, yy + area, 0.0, 0.0])
            .then_scale((xx + yy + 2.0 * area).sqrt().recip());
        let undo = root.inverse();
        let quadrupled = edges().map(|(&from, &to)| {
            let edge = undo * to - undo * from;
            Vec2::from_angle(4.0 * edge.atan2()) * edge.hypot()
        });
        let turn = Vec2::from_angle(quadrupled.sum::<Vec2>().atan2() / 4.0);
        let mut sides = [turn, turn.turn_90()].map(|side| (root * side.to_point()).to_vec2());
        sides.sort_by(|a, b| b.hypot2().total_cmp(&a.hypot2()));
        let along = if sides[0].x < 0.0 { -sides[0] } else { sides[0] };
        let side = sides[1] * along.cross(sides[1]).signum();
        (along.cross(side) > 0.0).then_some(Self { centre: origin + (x, y), along, side })
    }

    /// Its width, square to its length, over that length.
    fn aspect(&self) -> f64 {
        self.along.cross(self.side) / self.along.hypot2()
    }
}

pub(crate) struct Tile {
    /// RGB, row by row.
    pub(super) pixels: Vec<u8>,
    /// What the pixels do not show: how the space is tilted, how thin it is, and how sheared.
    pub(super) geometry: [f32; 4],
}

impl Tile {
    /// `to_picture` leads from the space's coordinates to pixels of `picture`.
    pub(crate) fn cut(
        picture: &Picture,
        space: &Parallelogram,
        to_picture: Affine,
        look: Look,
    ) -> Self {
        let (window, [width, height]) = (to_picture * look.window(space), look.size());
        let [a, b, c, d, ..] = window.as_coeffs();
        let [columns, rows] = [(a.hypot(b), width), (c.hypot(d), height)]
            .map(|(length, side)| (length / side as f64).round().clamp(1.0, MAX_SAMPLES) as usize);
        let steps = [width * columns, height * rows].map(|samples| (samples as f64).recip());
        let to_sample = window
            .pre_translate(Vec2::new(-0.5, -0.5))
            .pre_scale_non_uniform(steps[0], steps[1])
            .pre_translate(Vec2::new(0.5, 0.5));

        let (source, size) = (picture.rgb().as_chunks().0, picture.size().map(i64::from));
        let mut sums = vec![[0.0; 3]; width * height];
        for (y, row) in sums.chunks_exact_mut(width).enumerate() {
            for y in y * rows..(y + 1) * rows {
                for (x, sum) in row.iter_mut().enumerate() {
                    for x in x * columns..(x + 1) * columns {
                        add_bilinear(sum, source, size, to_sample * Point::new(x as f64, y as f64));
                    }
                }
            }
        }
        let share = ((columns * rows) as f32).recip();
        let [along, side] = [space.along, space.side].map(Vec2::normalize);
        let geometry =
            [along.y, along.y.abs(), space.aspect().ln().max(-3.0) + 1.0, along.dot(side)];
        Self {
            pixels: sums.as_flattened().iter().map(|sum| (sum * share + 0.5) as u8).collect(),
            geometry: geometry.map(|value| value as f32),
        }
    }
}

#[inline(always)]
fn add_bilinear(sum: &mut [f32; 3], pixels: &[[u8; 3]], [width, height]: [i64; 2], at: Point) {
    // In 256ths of a pixel, from the first one's centre.
    let fixed = |at: f64| i64::from((256.0 * (at - 0.5)) as i32);
    let (x, y) = (fixed(at.x), fixed(at.y));
    let pixel =
        |column: i64, row: i64| match (0..width).contains(&column) && (0..height).contains(&row) {
            true => pixels[(row * width + column) as usize],
            false => BACKDROP,
        };
    let (left, top, right, down) = (x >> 8, y >> 8, x as i32 & 255, y as i32 & 255);
    let rows = [
        [pixel(left, top), pixel(left + 1, top)],
        [pixel(left, top + 1), pixel(left + 1, top + 1)],
    ];
    for (channel, sum) in sum.iter_mut().enumerate() {
        let along = |[a, b]: [[u8; 3]; 2]| {
            (256 - right) * i32::from(a[channel]) + right * i32::from(b[channel])
        };
        *sum += ((256 - down) * along(rows[0]) + down * along(rows[1])) as f32 / 65536.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_and_number_of_corners_do_not_matter() {
        let mut corners =
            [(10., 10.), (50., 20.), (90., 30.), (100., 50.), (20., 30.)].map(Point::from);
        for step in 0..10 {
            corners.rotate_left(1);
            if step == 5 {
                corners.reverse();
            }
            let Parallelogram { centre, along, side } = Parallelogram::like(&corners).unwrap();
            let errors = [centre - Point::new(55., 30.), along - Vec2::new(80., 20.)];
            assert!(errors.iter().all(|error| error.hypot() < 1e-9), "{centre} {along}");
            assert!((side - Vec2::new(10., 20.)).hypot() < 1e-9, "{side}");
        }
    }

    #[test]
    fn an_outline_with_no_area_has_no_parallelogram() {
        let line = [(0., 0.), (5., 5.), (9., 9.)].map(Point::from);
        assert!(Parallelogram::like(&line).is_none() && Parallelogram::like(&[]).is_none());
    }
}

//! What the scene's picture says that a healthy frame looks like.

use kurbo::Point;

use super::{
    Homography,
    align::Aligner,
    blocks::Blocks,
    damage::{self, FillColour},
    detail::Detail,
    grid::{Grid, quantile},
    strands,
};
use crate::{Picture, Rect, Result, frame::Luma};

/// Detail is judged on a copy where an object's side has so many pixels, as far as the limits on
/// the copy's area allow.
const OBJECT_SIDE: f64 = 20.0;
const AREA_LIMITS: [f64; 2] = [192.0 * 108.0, 640.0 * 360.0];
/// The side of a cell of that copy.
pub(super) const CELL: usize = 8;
/// How far an object's outline and shadow reach, in its sizes.
const OBJECT_EXTENT: f64 = 1.3;
/// A landmark has at least this contrast, and this share of the objects'.
const MIN_LANDMARK_CONTRAST: [f32; 2] = [0.006, 0.1];

const MAX_SPARSE_SHARE: f32 = 0.08;
/// How many times finer than the objects' outlines a landmark must be, to be sure that it is none.
const MAX_STRAY_FINENESS: f32 = 1.3;

pub(super) struct Reference {
    pub picture: Picture,
    pub aligner: Aligner,
    pub blocks: Blocks,
    /// Those that can only mean lost data.
    pub fill_colours: Vec<FillColour>,
    /// The copy that detail is judged on.
    pub luma: Grid<f32>,
    pub detail: Detail,
    /// How bright a line there is near each pixel of that copy.
    pub ridges: Grid<f32>,
    /// The cells that an object touches.
    pub objects: Grid<bool>,
    /// The cells of the background that have something to see.
    pub landmarks: Grid<bool>,
    /// That of a cell on an object's outline.
    pub object_contrast: f32,
    /// The side of a square of an object's area, in cells.
    pub object_side: f32,
    /// Whether the background shows nothing to know the view by, as on a bare tray.
    pub is_plain: bool,
}

impl Reference {
    /// `objects` are in fractions of the sides: all that may leave.
    pub(super) fn new(picture: &Picture, objects: &[Rect]) -> Result<Self> {
        let sides = objects.iter().map(|rect| (rect.width * rect.height).sqrt() as f32);
        let side = Some(f64::from(quantile(sides, 0.5))).filter(|&side| side > 0.0).unwrap_or(0.06);
        let area =
            (OBJECT_SIDE / side).powi(2).clamp(AREA_LIMITS[0], AREA_LIMITS[1]).min(picture.area());
        let size = [area * picture.aspect(), area / picture.aspect()]
            .map(|square| (square.sqrt() / CELL as f64).round().max(1.0) as usize * CELL);
        let full = picture.luma();
        let luma = resized(&full, size)?;
        let detail = Detail::new(&luma, CELL);

        let mut covered = Grid::filled(size, false);
        for rect in objects {
            let Rect { x, y, width, height } = *rect;
            let span = |start: f64, length: f64, side: usize| {
                let [first, last] = [-0.5, 0.5]
                    .map(|end| (start + length * (0.5 + end * OBJECT_EXTENT)) * side as f64);
                (first.round() as usize).min(side)..(last.round() as usize).min(side)
            };
            for y in span(y, height, size[1]) {
                span(x, width, size[0]).for_each(|x| covered[[x, y]] = true);
            }
        }
        let aligner =
            Aligner::new(&full, picture.aspect(), |point| covered.at(point) == Some(true))?;
        let is_object = covered.map(f32::from).shrunk(CELL).map(|share| share > 0.1);
        let on_objects = is_object.positions().filter(|&at| is_object[at] || objects.is_empty());
        let object_contrast = quantile(on_objects.map(|at| detail.contrast[at]), 0.75);
        let faintest = MIN_LANDMARK_CONTRAST[0].max(MIN_LANDMARK_CONTRAST[1] * object_contrast);
        let landmarks = detail
            .contrast
            .zip(&is_object, |contrast, is_object| !is_object && contrast >= faintest);

        let mut reference = Self {
            picture: picture.clone(),
            aligner,
            fill_colours: damage::fill_colours_absent_from(picture)?,
            blocks: Blocks::new(&full.plane),
            ridges: strands::ridges_nearby(&luma),
            object_side: (side * (detail.level.values.len() as f64).sqrt()) as f32,
            luma,
            detail,
            objects: is_object,
            landmarks,
            object_contrast,
            is_plain: false,
        };
        let (cells, ground) =
            (reference.objects.values.len(), reference.objects.map(|is_object| !is_object).count());
        let everywhere: Vec<_> = reference.objects.positions().collect();
        let landmarks = reference.landmarks.count();
        if 100 * landmarks <= cells
            || (6 * landmarks <= ground && reference.are_strays(&everywhere))
        {
            (reference.is_plain, reference.landmarks) = (true, reference.landmarks.map(|_| false));
        }
        Ok(reference)
    }

    /// Whether so little marks the view that it may well not be recognised, though it is the same.
    pub(super) fn is_sparse(&self) -> bool {
        self.is_plain
            || self.landmarks.share() < MAX_SPARSE_SHARE && self.aligner.has_few_landmarks()
    }

    /// Whether the landmarks among `cells` may just be objects that the model has missed, or the
    /// ends of long ones: they are few on a plain ground, and not thin as painted lines are.
    pub(super) fn are_strays(&self, cells: &[[usize; 2]]) -> bool {
        let landmarks = || cells.iter().copied().filter(|&at| self.landmarks[at]);
        let outlines = || {
            cells.iter().copied().filter(|&at| {
                self.objects[at] && self.detail.contrast[at] > 0.3 * self.object_contrast
            })
        };
        let fineness = [self.detail.fineness(landmarks()), self.detail.fineness(outlines())];
        let ground = cells.iter().filter(|&&at| !self.objects[at]).count();
        landmarks().count() <= (2 * outlines().count()).min(ground * 2 / 5)
            && fineness[0] < MAX_STRAY_FINENESS * fineness[1]
    }

    /// A frame as the reference's copy would show it.
    pub(super) fn rectified(&self, frame: &Luma, alignment: &Homography) -> Result<Grid<f32>> {
        if *alignment == Homography::IDENTITY {
            return resized(frame, self.luma.size());
        }
        // Half as large again, so that interpolation adds little blur.
        let spans = alignment.spans();
        let size = [0, 1].map(|axis| {
            (1.5 * self.luma.size()[axis] as f64 / spans[axis]).ceil().max(1.0) as usize
        });
        let source = resized(frame, size)?;
        Ok(Grid::from_fn(self.luma.size(), |at| {
            let Point { x, y } = alignment.apply(self.luma.centre(at));
            source.sample((x * size[0] as f64) as f32, (y * size[1] as f64) as f32)
        }))
    }
}

pub(super) fn resized(luma: &Luma, [width, height]: [usize; 2]) -> Result<Grid<f32>> {
    Ok(Grid { width, height, values: luma.resized([width as u32, height as u32])? })
}

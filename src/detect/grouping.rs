//! Groups kinds of about one size, so that they share a canvas and a pass of the backbone.

use crate::{Rect, models::Scale};

/// Kinds share a canvas when the areas that they want differ by no more than this factor.
const MAX_AREA_RATIO: f64 = 2.25;

/// Each group's scale and the indices of its kinds. `scale` gives the canvas for some boxes.
pub(super) fn by_scale(
    kinds: &[&[Rect]],
    scale: impl Fn(&[Rect]) -> Scale,
) -> Vec<(Scale, Vec<usize>)> {
    let area = |kind: usize| scale(kinds[kind]).area();
    let mut order: Vec<_> = (0..kinds.len()).collect();
    order.sort_by(|&a, &b| area(a).total_cmp(&area(b)));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for kind in order {
        match groups.last_mut() {
            Some(group) if area(kind) <= MAX_AREA_RATIO * area(group[0]) => group.push(kind),
            _ => groups.push(vec![kind]),
        }
    }
    let boxes =
        |group: &[usize]| group.iter().flat_map(|&kind| kinds[kind]).copied().collect::<Vec<_>>();
    groups.into_iter().map(|group| (scale(&boxes(&group)), group)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::{CanvasSize, Cropping};

    #[test]
    fn kinds_of_about_one_size_share_a_canvas() {
        let kinds = [0.12, 0.05, 0.1, 0.5].map(|side| [Rect::WHOLE.scaled(side, side)]);
        let scale = |boxes: &[Rect]| {
            let size = CanvasSize::Tiles((1.5 / boxes[0].width).powi(2).max(144.0));
            Scale { size, tile: 28, cropping: Cropping::Local }
        };
        let groups = by_scale(&kinds.each_ref().map(|boxes| &boxes[..]), scale);
        assert_eq!(
            groups.into_iter().map(|(_, kinds)| kinds).collect::<Vec<_>>(),
            [vec![3, 0, 2], vec![1]]
        );
    }
}

//! The marks on objects: dots, boxes and ids.

use kurbo::{Point, Rect};

use super::{
    colours::PLATE,
    label::Label,
    render::{Canvas, Figure, Result},
    settings::Settings,
    text::Span,
    view::{Object, View, moved_into},
};

/// Relative to the totals.
const ID_SIZE: f64 = 0.42;
const MIN_ID_SIZE: f64 = 9.0;

/// Returns where it has written ids.
pub(super) fn draw(
    canvas: &mut Canvas,
    view: &View,
    objects: &[Object],
    settings: &Settings,
) -> Result<Vec<Rect>> {
    for object in objects.iter().filter(|object| settings.boxes && object.has_box) {
        draw_box(canvas, object, view.stroke() as i32)?;
    }
    let (radius, mut ids) = (view.dot_radius(objects.len()), Vec::new());
    for object in objects.iter().filter(|_| settings.ids) {
        let Some(id) = object.id else { continue };
        let size = (ID_SIZE * view.text_size).max(MIN_ID_SIZE);
        let label = Label::tag(canvas, Span::Number(id.to_string(), object.colour), size, PLATE)?;
        let above = object.at.y - 1.5 * radius;
        let bottom = if object.has_box { object.bounds.y0.min(above) } else { above };
        let centre = Point::new(object.at.x, bottom - label.size.height / 2.0);
        let bounds = moved_into(view.frame, Rect::from_center_size(centre, label.size));
        label.draw(canvas, bounds.origin())?;
        ids.push(bounds);
    }
    for object in
        objects.iter().filter(|object| settings.points || settings.boxes && !object.has_box)
    {
        let dot =
            Figure::Dot { radius: radius.into(), colour: object.colour, is_ring: object.is_missed };
        canvas.put(dot, object.at)?;
    }
    Ok(ids)
}

/// As four bars, which boxes of other sizes share.
fn draw_box(canvas: &mut Canvas, object: &Object, stroke: i32) -> Result<()> {
    let Rect { x0, y0, x1, y1 } = object.bounds;
    let ([left, top], [right, bottom]) =
        (canvas.pixel(Point::new(x0, y0)), canvas.pixel(Point::new(x1, y1)));
    let (across, down) =
        ([(right - left).max(stroke), stroke], [stroke, (bottom - top).max(stroke)]);
    let bars = [
        (across, [left, top]),
        (across, [left, bottom - stroke]),
        (down, [left, top]),
        (down, [right - stroke, top]),
    ];
    bars.into_iter().try_for_each(|(pixels, at)| {
        canvas.put_on_pixel(Figure::Bar { pixels, colour: object.colour }, at)
    })
}

//! Reads how the elements between `codicount` and the overlay move the picture. They pass the meta
//! on unchanged, so their properties and caps are all that tells.

use gst::prelude::*;
use gst_video::VideoOrientationMethod;
use kurbo::Affine;

use super::mapping::{self, Mapping};
use crate::video;

/// It ends the walk in a pipeline that has a loop.
const MAX_PADS: usize = 1024;
/// Types, and base types, of video elements that leave everything in its place.
const STATIONARY: &[&str] = &[
    "GstAlpha",
    "GstBaseTextOverlay",
    "GstCairoOverlay",
    "GstCodiOverlay",
    "GstColorEffects",
    "GstDeinterlace",
    "GstGamma",
    "GstGdkPixbufOverlay",
    "GstImageFreeze",
    "GstVideoBalance",
    "GstVideoDecoder",
    "GstVideoEncoder",
    "GstVideoRate",
];

/// The way that frames come to the overlay.
pub(super) struct Route {
    /// If the `unfamiliar` elements do no more than scale.
    pub mapping: Mapping,
    /// Whether it begins at `codicount`, and not at an `appsrc` or the like.
    pub has_counter: bool,
    /// The display aspect ratio of the frames at its beginning.
    pub first_aspect: Option<f64>,
    /// The names of the elements whose effect is a guess.
    pub unfamiliar: Vec<String>,
    /// The name of one that has probably moved the picture in some other way.
    pub suspect: Option<String>,
    /// The name of one that certainly has.
    pub warp: Option<String>,
}

impl Route {
    pub(super) fn to(sink: &gst::Pad) -> Self {
        let mut route = Self {
            mapping: Mapping::IDENTITY,
            has_counter: false,
            first_aspect: Shape::at(sink).map(Shape::aspect),
            unfamiliar: Vec::new(),
            suspect: None,
            warp: None,
        };
        let (mut steps, mut sink) = (Vec::new(), sink.clone());
        for _ in 0..MAX_PADS {
            // A pad without a parent has no links to iterate.
            let Some(src) = sink.peer().filter(|src| src.parent().is_some()) else { break };
            // The pads of a bin only lead to those of its elements.
            let element = src.parent_element().filter(|element| !element.is::<gst::Bin>());
            if element.as_ref().is_some_and(|element| is_a(element, &["GstCodiCount"])) {
                route.has_counter = true;
                break;
            }
            let mut inputs = src.iterate_internal_links().into_iter();
            let (Some(Ok(input)), None) = (inputs.next(), inputs.next()) else { break };
            if let Some(element) = element {
                steps.extend(route.step(&element, &input, &src));
            }
            sink = input;
        }
        route.mapping = steps.into_iter().rev().fold(Mapping::IDENTITY, Mapping::then);
        route
    }

    fn step(&mut self, element: &gst::Element, sink: &gst::Pad, src: &gst::Pad) -> Option<Affine> {
        let shapes = Shape::at(sink).zip(Shape::at(src));
        self.first_aspect = shapes.map(|(input, _)| input.aspect()).or(self.first_aspect);
        if is_a(element, &["GstGeometricTransform"]) {
            self.warp = Some(element.name().into());
            return None;
        }
        if let Some(step) = shapes.and_then(|shapes| known_step(element, sink, shapes)) {
            // It may be obeying a tag that a later one has replaced.
            if property(element, "video-direction") == Some(VideoOrientationMethod::Auto) {
                self.unfamiliar.push(element.name().into());
            }
            return Some(step);
        }
        let reshapes =
            shapes.is_some_and(|(input, output)| !is_same_aspect(input.aspect(), output.aspect()));
        // One that takes any data, as a queue does, cannot be changing pixels.
        if reshapes || !(sink.pad_template_caps().is_any() || is_a(element, STATIONARY)) {
            self.unfamiliar.push(element.name().into());
        }
        // Such as glvideoflip, or a hardware converter.
        let turn = direction(element, sink).and_then(mapping::orientation);
        if reshapes && turn.is_none_or(|turn| turn == Affine::IDENTITY) {
            self.suspect = Some(element.name().into());
        }
        turn
    }
}

/// Scaling rounds sizes, and so changes a frame's shape a little.
pub(super) fn is_same_aspect(one: f64, other: f64) -> bool {
    const TOLERANCE: f64 = 0.02;
    (one / other - 1.0).abs() <= TOLERANCE
}

#[derive(Clone, Copy)]
struct Shape {
    size: [f64; 2],
    pixel_aspect: f64,
}

impl Shape {
    fn at(pad: &gst::Pad) -> Option<Self> {
        let caps = pad.current_caps()?;
        let fields = caps.structure(0)?;
        let side = |name| fields.get::<i32>(name).ok().filter(|&side| side > 0).map(f64::from);
        let pixel_aspect = fields.get("pixel-aspect-ratio").map_or(1.0, video::ratio);
        Some(Self { size: [side("width")?, side("height")?], pixel_aspect })
    }

    fn aspect(self) -> f64 {
        self.size[0] * self.pixel_aspect / self.size[1]
    }
}

fn known_step(
    element: &gst::Element,
    sink: &gst::Pad,
    (input, output): (Shape, Shape),
) -> Option<Affine> {
    let is_crop = is_a(element, &["GstVideoCrop"]);
    if is_crop || is_a(element, &["GstVideoBox"]) {
        let corner = |axis: usize, near, far| {
            let removed = input.size[axis] - output.size[axis];
            Some(-match (property::<i32>(element, near)?, property::<i32>(element, far)?) {
                // For videocrop, -1 is whatever the caps need. For videobox it is a border.
                (-1, -1) if is_crop => (removed / 2.0).floor(),
                (-1, far) if is_crop => removed - f64::from(far),
                (near, _) => near.into(),
            })
        };
        let corner = [corner(0, "left", "right")?, corner(1, "top", "bottom")?];
        Some(mapping::inset(corner, input.size, output.size))
    } else if is_a(element, &["GstVideoFlip"]) {
        mapping::orientation(direction(element, sink)?)
    } else if is_a(element, &["GstVideoConvertScale", "GstVideoScale", "GstVideoConvert"]) {
        let widening = input.aspect() / output.aspect();
        let size = match property(element, "add-borders") {
            Some(true) => [widening.min(1.0), widening.recip().min(1.0)],
            _ => [1.0; 2],
        };
        Some(mapping::inset(size.map(|side| (1.0 - side) / 2.0), size, [1.0; 2]))
    } else {
        None
    }
}

/// With `auto` replaced by what the stream's tags ask for.
fn direction(element: &gst::Element, sink: &gst::Pad) -> Option<VideoOrientationMethod> {
    use VideoOrientationMethod as Method;
    let method = property(element, "video-direction")?;
    if method != Method::Auto {
        return Some(method);
    }
    let events = (0..).map_while(|index| sink.sticky_event::<gst::event::Tag>(index));
    let tagged =
        events.filter_map(|event| Some((event.tag().scope(), Method::from_tag(event.tag())?)));
    let tagged = tagged.max_by_key(|&(scope, _)| scope == gst::TagScope::Stream);
    Some(tagged.map_or(Method::Identity, |(_, method)| method))
}

/// `None` unless the element has it, with this type.
fn property<T: for<'a> gst::glib::value::FromValue<'a>>(
    element: &gst::Element,
    name: &str,
) -> Option<T> {
    let spec = element.find_property(name)?;
    let is_readable = spec.flags().contains(gst::glib::ParamFlags::READABLE);
    is_readable.then(|| element.property_value(name).get().ok())?
}

fn is_a(element: &gst::Element, types: &[&str]) -> bool {
    std::iter::successors(Some(element.type_()), |kind| kind.parent())
        .any(|kind| types.contains(&kind.name()))
}

//! Finds out whether downstream draws a composition itself.

use gst::prelude::*;
use gst_video::{
    CAPS_FEATURE_META_GST_VIDEO_OVERLAY_COMPOSITION as FEATURE, VideoOverlayCompositionMeta,
};

pub(super) fn plain(caps: &gst::Caps) -> gst::Caps {
    let mut caps = caps.clone();
    caps.make_mut().set_features_simple(None);
    caps
}

/// Elements spell it with or without the kind of memory.
pub(super) fn plain_or_composed(caps: &gst::Caps) -> gst::Caps {
    let mut all = plain(caps);
    for features in [[gst::CAPS_FEATURE_MEMORY_SYSTEM_MEMORY, FEATURE].as_slice(), &[FEATURE]] {
        let mut composed = caps.clone();
        composed
            .make_mut()
            .set_features_simple(Some(gst::CapsFeatures::new(features.iter().copied())));
        all.make_mut().append(composed);
    }
    all
}

fn names_composition(features: &gst::CapsFeaturesRef) -> bool {
    !features.is_any() && features.contains(FEATURE)
}

pub(super) fn is_composed(caps: &gst::CapsRef) -> bool {
    caps.iter_with_features().any(|(_, features)| names_composition(features))
}

/// The one of `offers` to send from `pad`. A sink that takes any caps, and would ignore a
/// composition, gets plain ones.
pub(super) fn choose(pad: &gst::Pad, offers: &gst::Caps) -> Option<gst::Caps> {
    let nth = |composed| {
        offers
            .iter_with_features()
            .map(|(fields, features)| gst::Caps::from((fields.to_owned(), features.to_owned())))
            .find(|caps| is_composed(caps) == composed)
    };
    let is_drawn = |caps: &gst::Caps| {
        let mut query = gst::query::Allocation::new(Some(caps), false);
        is_composed(&pad.peer_query_caps(None))
            || (pad.peer_query(&mut query)
                && query.find_allocation_meta::<VideoOverlayCompositionMeta>().is_some())
    };
    nth(true).filter(is_drawn).or_else(|| nth(false))
}

//! The overlay's colours, as 0xRRGGBB.

/// A zone or a space that has room.
pub const FREE: u32 = 0x5ce68a;
/// One that has none.
pub const FULL: u32 = 0xff5a4e;
/// What cannot be counted.
pub const UNKNOWN: u32 = 0xb4b8c0;
/// A zone without a capacity.
pub const ZONE: u32 = WHITE;
/// A line, and its arrow for `in`.
pub const LINE: u32 = 0xffd83d;
/// A line's arrow for `out`.
pub const OUT: u32 = 0x5cc8ff;

pub(super) const BLACK: u32 = 0x000000;
pub(super) const WHITE: u32 = 0xffffff;
/// The words beside a number.
pub(super) const WORDS: u32 = 0xdde3ec;
/// What text stands on.
pub(super) const PLATE: u32 = 0x0d1117;
pub(super) const WARNING: u32 = 0xffc857;

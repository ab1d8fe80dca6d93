//! How soon the steady count follows, and when it does not.

use super::*;

/// From 25 counts a second to one in five minutes, and frames with no time between them.
const PERIODS: [u64; 8] = [0, 40, 1000, 2000, 2600, 5000, 10_000, 300_000];

/// The steady counts of one object with these scores, where 0 is not found at all.
fn steady(milliseconds: u64, scores: &[f32]) -> Vec<u32> {
    let (mut camera, period) = (Camera::new(), Duration::from_millis(milliseconds));
    let step = |&score: &f32| {
        let objects = found(&[(50.0, score)][..usize::from(score > 0.0)]);
        camera.update(&[objects], [100; 2], period).steady.unwrap()
    };
    scores.iter().map(step).collect()
}

#[test]
fn a_real_change_shows_within_five_seconds_or_at_the_next_count() {
    for (period, counts) in PERIODS.into_iter().zip([3, 3, 3, 2, 1, 1, 1, 1]) {
        // An object may leave a low-confidence detection behind.
        for (before, after) in [(0.0, 0.9), (0.25, 0.9), (0.9, 0.0), (0.9, 0.39), (0.55, 0.3)] {
            let steady = steady(period, &[before, before, after, after, after, after]);
            let (old, new) = (u32::from(before > after), u32::from(after > before));
            let expected = [vec![old; 1 + counts], vec![new; 5 - counts]].concat();
            assert_eq!(steady, expected, "{period} ms, from {before} to {after}");
        }
    }
}

#[test]
fn an_object_that_fades_as_it_leaves_is_not_kept_by_its_mark() {
    let fade = (0..50u8).map(|frame| 0.9 - 0.012 * f32::from(frame));
    let scores: Vec<_> = fade.chain([0.3; 3]).collect();
    assert_eq!(steady(40, &scores).last(), Some(&0));
}

#[test]
fn a_score_that_hovers_about_the_threshold_changes_nothing() {
    let below = [0.33, 0.37, 0.31, 0.35].repeat(50);
    for period in PERIODS {
        let found_first = [&[0.43][..], &below, &[0.41, 0.3, 0.45], &below].concat();
        assert!(steady(period, &found_first).iter().all(|&count| count == 1), "{period} ms");
        let found_later = [0.35, 0.45, 0.36, 0.33, 0.43, 0.38].repeat(20);
        assert!(steady(period, &found_later).iter().all(|&count| count == 0), "{period} ms");
        assert_eq!(steady(period, &[0.35, 0.45, 0.42, 0.44, 0.35])[3..], [1, 1]);
    }
}

#[test]
fn a_weaker_second_point_on_an_object_needs_two_slow_counts() {
    let (mut camera, both) = (Camera::new(), [(50.0, 0.8), (54.0, 0.5)]);
    let steady = [1, 2, 1, 2, 2]
        .map(|points| camera.update(&[found(&both[..points])], [100; 2], 300 * SECOND).steady);
    assert_eq!(steady, [1, 1, 1, 1, 2].map(Some));
}

#[test]
fn fast_counts_ride_out_a_miss_and_a_false_detection() {
    assert_eq!(steady(1000, &[0.45, 0.3, 0.3, 0.3, 0.3, 0.0, 0.0, 0.41, 0.0]), [1; 9]);
    assert_eq!(steady(1000, &[0.0, 0.9, 0.9, 0.0, 0.9, 0.0, 0.9]), [0; 7]);
}

#[test]
fn a_clearly_lower_score_does_not_keep_a_track_for_ever() {
    let steady = steady(1000, &[[0.45].as_slice(), &[0.3; 130]].concat());
    assert_eq!((steady[100], steady[130]), (1, 0));
}

#[test]
fn a_raised_threshold_takes_effect_at_once() {
    let mut camera = Camera::new();
    count(&mut camera, &[(20.0, 0.9), (60.0, 0.41)]);
    camera.generation.settings += 1;
    let mut raised = found(&[(20.0, 0.9)]);
    raised.low_confidence = found(&[(60.0, 0.41)]).points;
    let report = camera.update(&[raised], [100; 2], SECOND / 25);
    assert_eq!((report.count, report.steady, ids(&report.departures)), (Some(1), Some(1), vec![2]));
}

//! Zones within zones, and single spaces.

use super::*;

/// A lot with an aisle from 70, a row with no capacity, and three spaces, of which two overlap.
const LOT: [Rectangle; 5] = [
    ("lot", Some(3), [0., 0., 100., 100.]),
    ("row", None, [5., 43., 60., 60.]),
    ("a", Some(1), [10., 40., 22., 60.]),
    ("b", Some(1), [18., 40., 30., 60.]),
    ("c", Some(1), [40., 40., 52., 60.]),
];

fn cars(camera: &mut Camera, places: &[f32]) -> Report {
    count(camera, &places.iter().map(|&x| (x, 0.9)).collect::<Vec<_>>())
}

fn zones_of(points: &[Point]) -> Vec<&str> {
    points.iter().filter_map(|point| point.zone.as_deref()).collect()
}

#[test]
fn an_object_counts_in_every_zone_that_its_own_is_a_part_of() {
    let report = cars(&mut Camera::with_zones(&LOT), &[15.0, 46.0, 58.0, 80.0]);
    let counts: Vec<_> = report.zones.iter().map(|zone| zone.count.unwrap()).collect();
    assert_eq!(
        (counts, zones_of(&report.points)),
        (vec![4, 3, 1, 0, 1], vec!["a", "c", "row", "lot"])
    );
    // The two that are in no space take none.
    assert_eq!(zone_numbers(&report), [1, 3, 0, 1, 0].map(Some));
    assert_eq!([report.count, report.steady, report.capacity, report.free], [4, 4, 3, 1].map(Some));
}

#[test]
fn a_capacity_is_shared_between_the_parts_and_the_rest() {
    for (capacity, free) in [(None, 1), (Some(9), 5), (Some(4), 1), (Some(2), 0)] {
        let mut zones = LOT;
        zones[0].1 = capacity;
        let report = cars(&mut Camera::with_zones(&zones), &[15.0, 46.0, 58.0, 80.0]);
        assert_eq!((report.capacity, report.free), (capacity.or(Some(3)), Some(free)));
    }
}

#[test]
fn a_car_takes_one_space_and_a_space_one_car() {
    for (places, expected) in [
        (&[21.0][..], &["b"][..]),
        // The first is nearer to the centre of the second one's space.
        (&[19.5, 13.0], &["b", "a"]),
        (&[52.8], &["c"]),
        (&[55.0], &["row"]),
        // Two points on one car.
        (&[16.0, 19.5], &["a"]),
        (&[19.0, 19.9], &["a"]),
        (&[43.0, 50.0], &["c"]),
        (&[49.0, 52.8], &["c"]),
    ] {
        let report = cars(&mut Camera::with_zones(&LOT), places);
        assert_eq!(zones_of(&report.points), expected, "{places:?}");
        let spaces = expected.iter().filter(|&&zone| zone != "row").count() as u32;
        assert_eq!([report.count, report.steady], [Some(expected.len() as u32); 2]);
        assert_eq!(report.free, Some(3 - spaces));
    }
}

#[test]
fn two_points_on_the_edges_of_one_space_take_a_space_each() {
    let spaces = [("a", Some(1), [10., 40., 20., 60.]), ("b", Some(1), [20., 40., 30., 60.])];
    let report = cars(&mut Camera::with_zones(&spaces), &[20.1, 30.1]);
    assert_eq!((zones_of(&report.points), report.free), (vec!["a", "b"], Some(0)));
}

#[test]
fn a_large_zone_with_a_capacity_of_one_counts_all_that_it_holds() {
    let mut camera = Camera::with_zones(&[("yard", Some(1), [0., 0., 100., 100.])]);
    let report = cars(&mut camera, &[20.0, 50.0, 80.0]);
    assert_eq!((report.count, report.free), (Some(3), Some(0)));
}

#[test]
fn a_car_between_two_spaces_neither_flickers_nor_sticks() {
    let mut camera = Camera::with_zones(&LOT);
    for x in [19.8, 20.3, 19.7, 20.3, 20.3, 20.3, 20.3] {
        let report = cars(&mut camera, &[x]);
        assert_eq!((zones_of(&report.points), events(&report)), (vec!["a"], 0));
    }
    // It moves over, although it is still within the first.
    let reports = [21.5; 6].map(|x| cars(&mut camera, &[x]));
    assert_eq!(zone_numbers(&reports[5])[2..4], [Some(1), Some(0)]);
    assert_eq!(reports.iter().map(events).sum::<usize>(), 2);

    let mut camera = Camera::with_zones(&LOT);
    cars(&mut camera, &[19.8]);
    let reports = [0; 3].map(|_| cars(&mut camera, &[19.8, 13.0]));
    assert_eq!(zone_numbers(&reports[2])[2..4], [Some(0); 2]);
}

#[test]
fn a_weak_track_does_not_push_a_car_out_of_its_space() {
    let mut camera = Camera::with_zones(&LOT);
    count(&mut camera, &[(11.0, 0.45)]);
    let reports = [0; 5].map(|_| count(&mut camera, &[(11.0, 0.38), (17.0, 0.9)]));
    assert!(reports.iter().all(|report| (report.steady, report.free) == (Some(1), Some(2))));
}

#[test]
fn a_point_that_hops_for_a_count_moves_no_car() {
    let mut camera = Camera::with_zones(&LOT);
    for x in [17.0, 23.0, 17.0, 23.0, 23.0, 17.0] {
        let report = cars(&mut camera, &[x]);
        assert_eq!((&zone_numbers(&report)[2..4], events(&report)), (&[Some(0), Some(1)][..], 0));
    }
}

#[test]
fn a_car_that_parks_moves_from_the_lot_to_its_space() {
    let mut camera = Camera::with_zones(&LOT);
    cars(&mut camera, &[]);
    let (mut arrivals, mut departures) = (Vec::new(), Vec::new());
    for x in [88.0, 82.0, 76.0, 70.0, 64.0, 58.0, 52.0, 46.0, 46.0] {
        let report = cars(&mut camera, &[x]);
        arrivals.extend(report.arrivals);
        departures.extend(report.departures);
        let inside = (arrivals.len() - departures.len()) as u32;
        assert_eq!([report.steady, report.zones[0].steady], [Some(inside); 2]);
        assert_eq!(report.free, Some(if x < 53.0 { 2 } else { 3 }));
    }
    assert_eq!(
        (zones_of(&arrivals), zones_of(&departures)),
        (vec!["lot", "row", "c"], vec!["lot", "row"])
    );
}

#[test]
fn an_object_on_an_edge_stays_in_its_zone_until_it_is_clearly_over() {
    let (west, east, all) = ([0., 0., 50., 100.], [50., 0., 100., 100.], [0., 0., 100., 100.]);
    // Side by side, a small zone and the rest, and a zone within a zone.
    for (outlines, inner) in [([west, east], 1), ([east, all], 0), ([all, east], 1)] {
        let mut camera = Camera::with_zones(&outlines.map(|outline| ("", None, outline)));
        for x in [49.0, 50.8, 49.0, 52.0, 49.5, 50.8, 50.8, 50.8, 50.8] {
            let report = cars(&mut camera, &[x]);
            assert_eq!(report.zones[inner].count, Some(u32::from(x > 50.0)));
            assert_eq!((report.zones[inner].steady, report.steady), (Some(0), Some(1)));
        }
        let reports = [52.0; 5].map(|x| cars(&mut camera, &[x]));
        assert_eq!(reports[4].zones[inner].steady, Some(1));
        assert_eq!(reports.iter().map(events).sum::<usize>(), 2);
    }
}

#[test]
fn two_thousand_spaces_each_get_their_car() {
    let corner = |index: u16| [index % 50, index / 50].map(|cell| 2.0 * f64::from(cell));
    let spaces = (1..2000).map(corner).map(|[x, y]| ("", Some(1), [x, y, x + 2.4, y + 2.0]));
    let zones: Vec<_> = [("lot", None, [0., 0., 101., 100.])].into_iter().chain(spaces).collect();
    let point =
        |[x, y]: [f64; 2]| Point::new((x as f32 + 1.9) / 100.0, (y as f32 + 1.0) / 100.0, 0.9);
    let points = (1..2000).filter(|index| index % 7 != 0).map(corner).map(point).collect();
    let cars = Detections { points, size: [0.02; 2], ..found(&[]) };
    let report = Camera::with_zones(&zones).update(&[cars], [100; 2], SECOND);
    assert!((1..2000).all(|index| report.zones[index].free == Some((index % 7 == 0).into())));
    assert_eq!((report.zones[0].count, report.free), (Some(1714), Some(285)));
}

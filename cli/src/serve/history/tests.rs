use std::fs;

use codi::{ClassCount, LineClassCount, LineCount};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rusqlite::Connection;
use tempfile::TempDir;

use super::{recorder::Changes, recorder::Latest, thinning::Thinning, *};
use crate::{
    printer::tests::partly_blind,
    series::{DAY, HOUR, Span, Steps},
};

const START: f64 = 1000.0 * DAY;

fn file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state/history.sqlite");
    (folder, path)
}

fn count_key() -> Key {
    Key::new("lot", "", "", Quantity::Count)
}

fn report(steady: Option<u32>) -> Report {
    let mut report = Report::default();
    (report.source, report.steady) = ("lot".into(), steady);
    report
}

/// Times are from `START`.
fn run(writer: &mut Writer, samples: &[(u32, Option<u32>)]) {
    for &(time, steady) in samples {
        writer.sample(START + f64::from(time), vec![report(steady).into()]).unwrap().unwrap();
    }
}

fn all_spans(path: &Path, key: &Key) -> Vec<Span> {
    Reader::open(path).unwrap().spans(key, 0.0, f64::MAX).unwrap()
}

fn counts(path: &Path) -> Vec<[f64; 3]> {
    let spans = all_spans(path, &count_key());
    spans.iter().map(|span| [span.start - START, span.end - START, span.mean]).collect()
}

#[test]
fn unknown_spells_crashes_and_sleep_are_gaps() {
    let (_folder, path) = file();
    let mut writer = Writer::new(path.clone(), None);
    run(
        &mut writer,
        &[(0, Some(3)), (1, Some(3)), (2, Some(4)), (5, None), (7, Some(4)), (9, Some(4))],
    );
    // Not closed, as after a crash.
    drop(writer);
    let mut writer = Writer::new(path.clone(), None);
    run(&mut writer, &[(12, Some(4)), (14, Some(4)), (600, Some(4)), (601, Some(4))]);
    let expected = [[0, 2, 3], [2, 5, 4], [7, 9, 4], [12, 14, 4], [600, 601, 4]];
    assert_eq!(counts(&path), expected.map(|span| span.map(f64::from)));
}

#[test]
fn a_zone_that_is_seen_is_kept_beside_one_that_is_not_until_its_camera_goes() {
    let (_folder, path) = file();
    let (mut writer, mut report) = (Writer::new(path.clone(), None), partly_blind());
    report.source = "lot".into();
    for (time, reports) in [(0.0, vec![report.into()]), (4.0, vec![]), (8.0, vec![])] {
        writer.sample(START + time, reports).unwrap().unwrap();
    }
    let free = |zone| all_spans(&path, &Key::new("lot", zone, "", Quantity::Free));
    assert_eq!(free("north"), [Span::constant(START, START + 4.0, 3.0)]);
    assert!(free("south").is_empty() && free("").is_empty());
}

#[test]
fn totals_are_read_back_as_they_were() {
    let (_folder, path) = file();
    let (mut report, mut car) = (report(Some(2)), ClassCount::new("car".into(), 0));
    let (mut line, mut cars) =
        (LineCount::new("gate".into(), vec![]), LineClassCount::new("car".into()));
    (cars.r#in, cars.out, car.total) = (5, 1, Some(8));
    (line.r#in, line.out, line.classes) = (7, 2, vec![cars]);
    (report.total, report.gaps, report.downtime) = (Some(11), Some(3), Some(2_500_000_000));
    (report.classes, report.lines, report.resets) = (vec![car], vec![line], Some(1));
    let mut writer = Writer::new(path.clone(), None);
    for time in [START, START + 3.0] {
        writer.sample(time, vec![report.clone().into()]).unwrap().unwrap();
    }
    let earlier = Reader::open(&path).unwrap().earlier().unwrap().remove("lot").unwrap();
    report.time = Some(std::time::UNIX_EPOCH + Duration::from_secs_f64(START + 3.0));
    (report.source, report.steady) = (String::new(), None);
    assert_eq!((&*earlier.totals, earlier.last_count), (&report, report.time));
}

#[test]
fn what_could_not_be_saved_is_saved_later() {
    let (_folder, path) = file();
    let other = Store::open(&path).unwrap();
    let mut writer = Writer::new(path.clone(), None);
    let error = writer.sample(START, vec![report(Some(1)).into()]).unwrap().unwrap_err();
    assert!(error.is::<InUse>());
    assert!(writer.sample(START + 2.0, vec![report(Some(2)).into()]).is_none());
    drop(other);
    run(&mut writer, &[(6, Some(2))]);
    assert_eq!(counts(&path), [[0.0, 2.0, 1.0], [2.0, 6.0, 2.0]]);

    fs::remove_file(&path).unwrap();
    run(&mut writer, &[(7, Some(2))]);
    assert_eq!(counts(&path), [[2.0, 7.0, 2.0]]);
}

#[test]
fn a_file_that_is_not_ours_is_left_as_it_is() {
    for (script, cause) in [
        ("CREATE TABLE notes (text)", "another program's"),
        ("PRAGMA application_id = 0x636f6469; PRAGMA user_version = 2", "version 2"),
        ("", "not a database"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("other");
        match script {
            "" => fs::write(&path, "version = 1\n".repeat(20)).unwrap(),
            _ => Connection::open(&path).unwrap().execute_batch(script).unwrap(),
        }
        let (before, error) = (fs::read(&path).unwrap(), Store::open(&path).err().unwrap());
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

/// Saves spans of random lengths and counts, with a gap after one in `gap_rate`.
fn fill(store: &mut Store, periods: &[[f64; 2]], gap_rate: u32) -> Vec<Span> {
    let (mut random, mut spans) = (ChaCha8Rng::seed_from_u64(1), Vec::new());
    for &[mut time, end] in periods {
        while time < end {
            let (length, count) = (random.random_range(1..9), random.random_range(0..40));
            spans.push(Span::constant(time, time + f64::from(length), f64::from(count)));
            time += f64::from(length + 3 * u32::from(random.random_ratio(1, gap_rate)));
        }
    }
    let latest = [(count_key(), Latest { value: 0.0, since: None })].into();
    let keyed = spans.iter().map(|&span| (count_key(), span)).collect();
    store.save(&Changes { time: START, latest, spans: keyed }).unwrap();
    spans
}

fn thin(store: &mut Store, max_bytes: i64, now: f64) {
    let mut thinning = Thinning::new(max_bytes);
    while thinning.advance(&mut store.database, now).unwrap() {}
}

fn gaps(spans: &[Span]) -> Vec<[f64; 2]> {
    spans
        .windows(2)
        .map(|pair| [pair[0].end, pair[1].start])
        .filter(|[from, to]| from < to)
        .collect()
}

#[test]
fn thinning_keeps_the_means_the_peaks_and_every_gap() {
    let (_folder, path) = file();
    let mut store = Store::open(&path).unwrap();
    let periods = [0.5, 3.0, 20.0, 300.0]
        .map(|days| START - days * DAY)
        .map(|from| [from, from + 2.0 * HOUR]);
    let mut before = fill(&mut store, &periods, 300);
    before.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut rows = Vec::new();
    for days in [0.0, 1.0, 8.0, 35.0] {
        thin(&mut store, i64::MAX, START + days * DAY);
        let after = all_spans(&path, &count_key());
        assert_eq!(gaps(&after), gaps(&before));
        let hours = Steps { from: START - 301.0 * DAY, to: START, length: HOUR };
        for (was, is) in hours.resample(&before).flatten().zip(hours.resample(&after).flatten()) {
            assert!((was.mean - is.mean).abs() < 1e-9);
            assert_eq!(was, Span { mean: was.mean, ..is });
        }
        rows.push(after.len());
    }
    assert!(rows.is_sorted_by(|a, b| a > b) && rows[3] < before.len() / 80, "{rows:?}");
}

#[test]
fn a_camera_that_keeps_failing_is_thinned_too() {
    let (_folder, path) = file();
    let mut store = Store::open(&path).unwrap();
    let before = fill(&mut store, &[[START, START + 1000.0], [START + 2000.0, START + 3500.0]], 2);
    thin(&mut store, i64::MAX, START + 40.0 * DAY);
    let (after, known) = (all_spans(&path, &count_key()), |spans: &[Span]| {
        spans.iter().map(|span| span.known).sum::<f64>()
    });
    assert!(
        gaps(&after).iter().any(|[from, to]| to - from > 900.0) && after.len() < 12,
        "{after:?}"
    );
    assert_eq!(known(&after), known(&before));
}

#[test]
fn past_the_size_limit_the_oldest_spans_go() {
    let (_folder, path) = file();
    let mut store = Store::open(&path).unwrap();
    let before = fill(&mut store, &[[START - 10.0 * HOUR, START]], 300);
    thin(&mut store, 100_000, START);
    let after = all_spans(&path, &count_key());
    assert!((1000..before.len() / 2).contains(&after.len()), "{}", after.len());
    assert!(before.ends_with(&after));
}

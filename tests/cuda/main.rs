//! Threads that share a GPU. `scripts/test-cuda` runs these, with `--test-threads=1`.

use std::{path::PathBuf, thread, time::Duration};

use codi::{CountOptions, Counter, Device, Exemplars, Model, ModelOptions, Picture, Result};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A tiny model of the paper's, with random weights.
fn model(change: impl FnOnce(&mut ModelOptions)) -> Result<Model> {
    let mut options = ModelOptions::default();
    options.model = format!("{ROOT}/tests/stored/codi-paper-1.safetensors");
    options.device = Device::Cuda(0);
    change(&mut options);
    Model::load(&options)
}

/// The whole sample picture, and a part of it.
fn pictures() -> Result<[Picture; 2]> {
    let lot = Picture::open(PathBuf::from(ROOT).join("examples/lot.jpg"))?;
    Ok([lot.cropped(50, 20, 400, 300)?, lot])
}

/// Its exemplars are pinned, so it holds tensors on the GPU.
fn counter(model: &Model, picture: &Picture) -> Result<Counter> {
    let mut options = CountOptions::default();
    options.steps = Some(2);
    let mut counter =
        Counter::new(model, Exemplars::on_first_picture("97,34,40,84".parse()?), &options)?;
    counter.count(picture)?;
    Ok(counter)
}

#[test]
fn gpu_users_may_start_and_stop_while_graphs_are_recorded() -> Result<()> {
    let ([part, lot], plain) = (pictures()?, model(|_| {})?);
    let mut expected = counter(&plain, &lot)?;
    let mut recording = counter(&model(|options| options.cuda_graphs = true)?, &lot)?;
    let stopping = (0..20).map(|_| counter(&plain, &lot)).collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let stop = scope.spawn(|| {
            for counter in stopping {
                thread::sleep(Duration::from_millis(30));
                drop(counter);
            }
        });
        let start = scope.spawn(|| {
            (0..5).try_for_each(|_| {
                counter(&model(|options| options.align_corners = true)?, &lot).map(drop)
            })
        });
        loop {
            // Each change of size records a new graph, and each repeat replays it.
            for picture in [&part, &part, &lot, &lot] {
                assert_eq!(recording.count(picture)?, expected.count(picture)?);
            }
            if stop.is_finished() && start.is_finished() {
                return start.join().unwrap();
            }
        }
    })
}

#[test]
fn gpu_batches_of_two_models_run_beside_threads_that_pin() -> Result<()> {
    let [part, lot] = &pictures()?;
    let expected = counter(&model(|_| {})?, lot)?.count(part)?.count();
    let models =
        [model(|options| options.batch_size = 4)?, model(|options| options.batch_size = 2)?];
    thread::scope(|scope| {
        let stream = |model| {
            scope.spawn(move || -> Result<Vec<u32>> {
                let mut counter = counter(model, lot)?;
                (0..4).map(|_| Ok(counter.count(part)?.count())).collect()
            })
        };
        let streams: Vec<_> = models.iter().cycle().take(8).map(stream).collect();
        for stream in streams {
            assert_eq!(stream.join().unwrap()?, [expected; 4]);
        }
        Ok(())
    })
}

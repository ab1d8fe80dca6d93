//! Keeps a counter in step with the element's settings.

use codi::{CountOptions, Counter, Exemplars, Model, ModelOptions, Picture, Result, Tally};

use super::settings::{ExemplarMode, Sampler, Settings, Task};

pub(super) struct Engine {
    model: Model,
    counter: Counter,
    /// What `counter` was made from.
    task: Task,
    /// The last task that could not be taken up, so that it is tried and reported only once.
    refused: Option<Task>,
}

impl Engine {
    pub(super) fn start(settings: &Settings) -> Result<Self> {
        // Mistakes in these need not wait for the model, which may have to be downloaded.
        let exemplars = exemplars(&settings.task)?;
        let mut options = ModelOptions::default();
        options.model = settings.model.clone();
        options.backbone = settings.backbone.as_ref().map(Into::into);
        options.vae = settings.vae.as_ref().map(Into::into);
        options.ema = settings.ema;
        options.align_corners = settings.align_corners;
        options.device = settings.device.parse()?;

        let model = Model::load(&options)?;
        let counter = Counter::new(&model, exemplars, &count_options(&settings.task))?;
        Ok(Self { model, counter, task: settings.task.clone(), refused: None })
    }

    pub(super) fn device(&self) -> codi::Device {
        self.model.device()
    }

    /// Counts by `task`. If that is new and fails, the old one stays, and the error is returned
    /// beside the tally.
    pub(super) fn count(
        &mut self,
        task: &Task,
        picture: &Picture,
    ) -> Result<(Tally, Option<codi::Error>)> {
        let mut refusal = None;
        if *task != self.task && self.refused.as_ref() != Some(task) {
            match self.switch_to(task, picture) {
                Ok(tally) => return Ok((tally, None)),
                Err(error) => (self.refused, refusal) = (Some(task.clone()), Some(error)),
            }
        }
        Ok((self.counter.count(picture)?, refusal))
    }

    fn switch_to(&mut self, task: &Task, picture: &Picture) -> Result<Tally> {
        // A new threshold must not pin the old boxes again, on a frame where they may be empty.
        let same = task.exemplars == self.task.exemplars
            && task.exemplar_image == self.task.exemplar_image;
        let exemplars = if same { self.counter.exemplars().clone() } else { exemplars(task)? };
        let mut counter = Counter::new(&self.model, exemplars, &count_options(task))?;
        let tally = counter.count(picture)?;
        (self.counter, self.task, self.refused) = (counter, task.clone(), None);
        Ok(tally)
    }
}

fn exemplars(task: &Task) -> Result<Exemplars> {
    let boxes = task.exemplars.parse()?;
    match &task.exemplar_image {
        Some(path) => Exemplars::on(boxes, Picture::open(path)?),
        None => Ok(Exemplars::on_first_picture(boxes)),
    }
}

fn count_options(task: &Task) -> CountOptions {
    let mut options = CountOptions::default();
    options.exemplar_mode = match task.exemplar_mode {
        ExemplarMode::Pinned => codi::ExemplarMode::Pinned,
        ExemplarMode::EveryFrame => codi::ExemplarMode::EveryFrame,
    };
    options.steps = (task.steps > 0).then_some(task.steps);
    options.sampler = match task.sampler {
        Sampler::Ddpm => codi::Sampler::Ddpm,
        Sampler::Ddim => codi::Sampler::Ddim,
    };
    options.seed = task.seed;
    options.threshold = (task.threshold >= 0.0).then_some(task.threshold as f32);
    options
}

//! `codi serve`: many cameras in one process.

mod blocking;
mod bus;
mod camera;
mod capture;
mod check;
mod counting;
mod descriptors;
mod export;
mod feed;
mod history;
mod list;
mod memory;
mod models;
mod page;
mod period;
mod picture_file;
mod publisher;
mod query;
mod results;
mod routes;
mod settings;
mod site;
mod site_status;
mod status;

use std::{
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use gstcodi::unstable::outputs_of;
use tokio::signal::unix::{SignalKind, signal};

use descriptors::Descriptors;
use history::History;
use list::List;
use publisher::Publisher;
use site::Site;
use site_status::SiteStatus;

use crate::{args, printer::print_error, web};

/// How often freed memory goes back to the system. The next count has to fault its share in again.
const TRIM_PERIOD: Duration = Duration::from_secs(60);

pub fn run(args: &args::Serve) -> Result<()> {
    memory::limit_arenas();
    let read = || {
        let mut list = List::read(&args.cameras)?;
        list.publish.apply_publish_flags(args, list.cameras.len());
        list.cameras.retain(|camera| args.shard.has(&camera.name));
        anyhow::Ok(list)
    };
    let list = read()?;
    if args.check {
        return check::run(&list);
    }
    web::block_on(async {
        let (mut stop, mut reload) = (Box::pin(web::stop_signal()?), signal(SignalKind::hangup())?);
        // Once it is caught, a file that reaches `ulimit -f` is a failed write and not the end.
        let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        let (statuses, publisher) = (status::Statuses::default(), Arc::new(Publisher::default()));
        let (sampled, asked) = (statuses.clone(), publisher.clone());
        let history = History::start(args, move || status::reports(&sampled))?;
        let outputs = move || asked.element().as_ref().map(outputs_of).unwrap_or_default();
        let descriptors = Arc::new(Descriptors::new(publisher.clone())?);
        let status = Arc::new(SiteStatus::new(
            statuses.clone(),
            history.clone(),
            descriptors.clone(),
            args.shard,
            outputs,
        ));
        let address = web::start(args.listen, routes::all(status.clone(), args.overlay.clone()))?;
        let mut site = Site::new(statuses, publisher, descriptors, history);
        let cameras = list.cameras.len();
        site.apply(list).await?;
        log(&format!("serving {cameras} cameras at http://{address}/"));
        let mut trim = tokio::time::interval(TRIM_PERIOD);
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = trim.tick() => {}
                _ = reload.recv() => {
                    let outcome = async { site.apply(read()?).await }.await;
                    status.set_refused_list(outcome.as_ref().err());
                    match outcome {
                        Ok(changes) => log(&format!("reloaded: {changes}")),
                        Err(error) => print_error(&error.context("keeping the cameras as they are")),
                    }
                }
            }
            memory::trim();
        }
        site.stop().await;
        Ok(())
    })
}

fn log(text: &str) {
    let _ = writeln!(io::stderr(), "codi: {text}");
}

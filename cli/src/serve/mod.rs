//! `codi serve`: many cameras in one process.

mod blocking;
mod bus;
mod camera;
mod capture;
mod check;
mod counting;
mod descriptors;
mod feed;
mod list;
mod memory;
mod models;
mod page;
mod picture_file;
mod publisher;
mod results;
mod routes;
mod settings;
mod site;
mod status;

use std::{
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use list::List;
use publisher::Publisher;
use site::Site;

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
        let statuses = status::Statuses::default();
        let publisher = Arc::new(Publisher::default());
        let address = web::start(
            args.listen,
            routes::all(statuses.clone(), args.shard, args.overlay.clone()),
        )?;
        let (mut site, cameras) = (Site::new(statuses, publisher)?, list.cameras.len());
        site.apply(list).await?;
        log(&format!("serving {cameras} cameras at http://{address}/"));
        let mut trim = tokio::time::interval(TRIM_PERIOD);
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = trim.tick() => {}
                _ = reload.recv() => match async { site.apply(read()?).await }.await {
                    Ok(changes) => log(&format!("reloaded: {changes}")),
                    Err(error) => print_error(&error.context("keeping the cameras as they are")),
                },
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

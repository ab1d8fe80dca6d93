//! `codi serve`: many cameras in one process.

mod camera;
mod counting;
mod feed;
mod list;
mod page;
mod routes;
mod settings;
mod site;
mod status;

use std::{
    collections::HashSet,
    io::{self, Write},
};

use anyhow::{Context, Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use counting::Counting;
use list::List;
use settings::Settings;
use site::Site;

use crate::{args, input::Input, printer::print_error, web};

pub fn run(args: &args::Serve) -> Result<()> {
    let read = || {
        let mut list = List::read(&args.cameras)?;
        list.publish.apply_publish_flags(args, list.cameras.len());
        list.cameras.retain(|camera| args.shard.has(&camera.name));
        anyhow::Ok(list)
    };
    let list = read()?;
    if args.check {
        return check(&list);
    }
    web::block_on(async {
        let (mut stop, mut reload) = (Box::pin(web::stop_signal()?), signal(SignalKind::hangup())?);
        let statuses = status::Statuses::default();
        let address = web::start(args.listen, routes::all(statuses.clone(), args.shard))?;
        let (mut site, cameras) = (Site::new(statuses), list.cameras.len());
        site.apply(list).await?;
        log(&format!("serving {cameras} cameras at http://{address}/"));
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = reload.recv() => match async { site.apply(read()?).await }.await {
                    Ok(changes) => log(&format!("reloaded: {changes}")),
                    Err(error) => print_error(&error.context("keeping the cameras as they are")),
                },
            }
        }
        site.stop().await;
        Ok(())
    })
}

/// Prints the names of the cameras and each scene file's warnings, and fails if one could not start to count.
fn check(list: &List) -> Result<()> {
    counting::idle_publisher(&list.publish.mqtt_only()).context("[publish]")?;
    let (mut failures, mut scene_files) = (0, HashSet::new());
    for entry in &list.cameras {
        writeln!(io::stdout(), "{}", entry.name)?;
        let source = Input::new(entry.uri.as_ref()).uri();
        let counting = source.and_then(|_| Counting::new(entry, &Settings::default()));
        let start = |counting: Counting| {
            counting.start_counter()?;
            if let Some(path) =
                counting.scene_file().filter(|path| scene_files.insert(path.clone()))
            {
                for warning in codi::Scene::open(path)?.warnings() {
                    log(&format!("{}: warning: {warning}", entry.name));
                }
            }
            Ok(())
        };
        if let Err(error) = counting.and_then(start) {
            print_error(&feed::without_uris(&error, &entry.uri).context(entry.name.clone()));
            failures += 1;
        }
    }
    (failures == 0).then_some(()).ok_or(anyhow!("{failures} of the cameras cannot be counted"))
}

fn log(text: &str) {
    let _ = writeln!(io::stderr(), "codi: {text}");
}

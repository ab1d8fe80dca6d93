//! `codicount` stopped during a download. This changes the environment, so it is the only test here.

mod common;

use std::{env, fs, net::TcpListener, thread, time::Duration};

use common::TIMEOUT;
use gst::prelude::*;

/// The names of the plugin's threads.
fn threads() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| name.starts_with("codi-")).map(|name| name.trim().into()).collect()
}

#[test]
fn a_stop_joins_the_threads_without_waiting_for_a_download() {
    let (hub, cache) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    // SAFETY: no other thread uses the environment, since this is the only test and has started none.
    unsafe {
        env::set_var("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
        env::set_var("HF_HUB_CACHE", cache.path());
        env::set_var("HF_HUB_DOWNLOAD_TIMEOUT", TIMEOUT.seconds().to_string());
        env::set_var("NO_PROXY", "127.0.0.1");
        env::set_var("no_proxy", "127.0.0.1");
        env::remove_var("HF_HUB_OFFLINE");
    }
    common::init();
    let element = gst::ElementFactory::make("codicount").build().unwrap();
    element.set_state(gst::State::Playing).unwrap();
    let _never_answered = hub.accept().unwrap();
    assert!(threads().contains(&"codi-detect".into()));
    for _ in 0..10 {
        element.set_state(gst::State::Null).unwrap();
        element.set_state(gst::State::Playing).unwrap();
    }
    element.set_state(gst::State::Null).unwrap();

    // A thread stays listed for a moment after it has been joined.
    let is_joined = |name: &String| ["codi-detect", "codi-timer"].contains(&name.as_str());
    for _ in 0..TIMEOUT.mseconds() / 20 {
        if !threads().iter().any(is_joined) {
            break;
        }
        thread::sleep(Duration::from_millis(20));
    }
    assert!(!threads().iter().any(is_joined));
    assert_eq!(threads().iter().filter(|name| *name == "codi-load").count(), 1);
}

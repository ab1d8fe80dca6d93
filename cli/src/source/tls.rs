//! Which certificates a camera may have.

use std::{env, path::Path};

use anyhow::{Context, Result};
use gio::{TlsCertificate, TlsCertificateFlags, TlsFileDatabase, prelude::*};
use gst::glib;

pub(super) const ADVICE: &str = "give the camera's certificate, or its authority's, as tls-ca-file";

#[derive(Clone)]
pub(super) struct Trust {
    file: glib::GString,
    /// In DER, since GIO's objects cannot be shared between threads.
    certificates: Vec<glib::Bytes>,
}

impl Trust {
    /// `None` for the system's authorities.
    pub(super) fn new(ca_file: Option<&Path>) -> Result<Option<Self>> {
        let from_environment = env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty());
        let Some(path) = ca_file.or(from_environment.as_ref().map(Path::new)) else {
            return Ok(None);
        };
        let read = || {
            let certificates = TlsCertificate::list_new_from_file(path)?;
            let certificates: Vec<_> = certificates.iter().filter_map(der).collect();
            anyhow::ensure!(!certificates.is_empty(), "it has no certificate in PEM");
            let file = std::path::absolute(path)?.to_str().context("its name is not UTF-8")?.into();
            Ok(Some(Self { file, certificates }))
        };
        read().with_context(|| format!("cannot use the certificates in {path:?}"))
    }

    pub(super) fn apply(&self, source: &gst::Element) {
        if source.has_property("tls-database")
            && let Ok(database) = TlsFileDatabase::new(&self.file)
        {
            source.set_property("tls-database", database);
        }
    }
}

fn der(certificate: &TlsCertificate) -> Option<glib::Bytes> {
    Some(glib::Bytes::from(&*certificate.certificate()?))
}

/// Answers `rtspsrc`, which asks about a certificate that has failed its checks. Cameras make
/// their own, for a name that they are not reached by, so one that is itself in the file passes.
pub(super) fn accept(trust: Option<&Trust>, values: &[glib::Value]) -> Option<bool> {
    let [source, _, certificate, faults] = values else { return None };
    let certificate = der(&certificate.get().ok()?)?;
    if trust.is_some_and(|trust| trust.certificates.contains(&certificate)) {
        return Some(true);
    }
    let fault = match faults.get::<TlsCertificateFlags>().ok()? {
        faults if faults.contains(TlsCertificateFlags::UNKNOWN_CA) => "is not trusted",
        faults if faults.contains(TlsCertificateFlags::BAD_IDENTITY) => "is for another host",
        _ => "has expired, or is not valid",
    };
    let source: gst::Element = source.get().ok()?;
    gst::element_error!(
        source,
        gst::ResourceError::Settings,
        ("its certificate {fault}: {ADVICE}")
    );
    Some(false)
}

//! Decides whether to trust the broker's certificate.
//!
//! The web's rules refuse much of what `openssl req` and `openssl x509` make by default: X.509
//! version 1, a server that is marked as a CA, and a host that is only the common name. With
//! `mqtt-ca-file` these are accepted, as OpenSSL does. The issuer, the dates and the host are
//! always checked.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use super::certificate::Certificate;

#[derive(Debug)]
pub(super) struct Verifier {
    /// Empty if there are private certificates.
    system_roots: RootCertStore,
    /// Those of `mqtt-ca-file`.
    private: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// With no `private` certificates it trusts the system's, by the web's rules alone.
    pub(super) fn new(
        private: Option<Vec<CertificateDer<'static>>>,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let mut system_roots = RootCertStore::empty();
        if let Some(private) = &private {
            if private.iter().all(|der| parse(der).is_err()) {
                return Err("The certificates in mqtt-ca-file are damaged".into());
            }
        } else {
            system_roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if system_roots.is_empty() {
                return Err("The system has no certificates to trust: set mqtt-ca-file".into());
            }
        }
        let algorithms = provider.signature_verification_algorithms;
        Ok(Self { system_roots, private: private.unwrap_or_default(), algorithms })
    }

    /// rustls lets any root issue certificates, and for ever. A server's own vouches only for itself.
    fn roots(&self, now: UnixTime) -> RootCertStore {
        let may_issue = |der: &&CertificateDer| {
            parse(der).is_ok_and(|one| one.is_authority() && one.check_dates(now).is_ok())
        };
        let mut roots = self.system_roots.clone();
        roots.add_parsable_certificates(self.private.iter().filter(may_issue).cloned());
        roots
    }

    /// It must be in `mqtt-ca-file`, or be signed by an authority that is.
    fn verify_privately(&self, server: &Certificate, now: UnixTime) -> Result<(), Error> {
        let vouches = |trusted: &Certificate| {
            trusted.signed == server.signed
                || (trusted.is_authority()
                    && !trusted.limits_names()
                    && trusted.has_issued(server, self.algorithms.all))
        };
        let vouchers =
            self.private.iter().filter_map(|der| Certificate::parse(der)).filter(vouches);
        let in_date = vouchers.map(|voucher| voucher.check_dates(now)).reduce(Result::or);
        in_date.unwrap_or(Err(CertificateError::UnknownIssuer))?;
        Ok(server.check_dates(now).and_then(|()| server.check_purpose())?)
    }

    /// An authority's limits on names would not reach the common name.
    fn allows_common_name(&self, intermediates: &[CertificateDer]) -> bool {
        let is_unlimited =
            |der: &CertificateDer| Certificate::parse(der).is_some_and(|one| !one.limits_names());
        !self.private.is_empty() && self.private.iter().chain(intermediates).all(is_unlimited)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (server, parsed) = (parse(end_entity)?, ParsedCertificate::try_from(end_entity));
        let by_web_rules = parsed.as_ref().map_err(Clone::clone).and_then(|parsed| {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                parsed,
                &self.roots(now),
                intermediates,
                now,
                algorithms,
            )
        });
        by_web_rules.or_else(|first| match self.verify_privately(&server, now) {
            // `Other` is for the rules that only the web has.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer))
                if !matches!(first, Error::InvalidCertificate(CertificateError::Other(_))) =>
            {
                Err(first)
            }
            outcome => outcome,
        })?;
        if server.has_host_names() {
            verify_server_name(&parsed?, host)?;
        } else if !self.allows_common_name(intermediates) || !server.is_named(&host.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms).iter().copied();
        match parse(server)?.has_signed(message, signed.signature(), algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(server)?.key_info.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse<'a>(der: &'a CertificateDer) -> Result<Certificate<'a>, Error> {
    Certificate::parse(der).ok_or(CertificateError::BadEncoding.into())
}

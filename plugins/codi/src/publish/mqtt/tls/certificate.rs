//! The fields of an X.509 certificate (RFC 5280) that rustls does not show.

use gst::glib::DateTime;
use rustls::{
    CertificateError,
    pki_types::{SignatureVerificationAlgorithm, UnixTime},
};

// DER tags.
const BOOLEAN: u8 = 0x01;
const UTC_TIME: u8 = 0x17;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

// Object identifiers.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const KEY_USAGE: &[u8] = &[0x55, 29, 15];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];
const NAME_CONSTRAINTS: &[u8] = &[0x55, 29, 30];
const PURPOSES: &[u8] = &[0x55, 29, 37];
const SERVER_PURPOSE: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];

pub(super) struct Certificate<'a> {
    /// The part that the issuer has signed.
    pub signed: &'a [u8],
    /// The public key with its algorithm.
    pub key_info: &'a [u8],
    key_algorithm: &'a [u8],
    key: &'a [u8],
    signature_algorithm: &'a [u8],
    signature: &'a [u8],
    issuer: &'a [u8],
    subject: Element<'a>,
    /// In seconds since 1970.
    dates: [i64; 2],
    extensions: Vec<Extension<'a>>,
}

struct Extension<'a> {
    id: &'a [u8],
    is_critical: bool,
    /// The members of its value, if that is a sequence.
    members: Vec<Element<'a>>,
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        let [signed, signature_algorithm, signature] = Element::first(der)?.members()?[..] else {
            return None;
        };
        let mut fields = signed.members()?;
        fields.retain(|field| field.tag != VERSION);
        let [_serial, _, issuer, dates, subject, key_info, ref optional @ ..] = fields[..] else {
            return None;
        };
        let ([start, end], [key_algorithm, key]) = (dates.pair()?, key_info.pair()?);
        let extensions = match optional.iter().find(|field| field.tag == EXTENSIONS) {
            Some(field) => Element::first(field.value)?.members()?,
            None => Vec::new(),
        };
        Some(Self {
            signed: signed.whole,
            key_info: key_info.whole,
            key_algorithm: key_algorithm.value,
            key: key.bits()?,
            signature_algorithm: signature_algorithm.value,
            signature: signature.bits()?,
            issuer: issuer.whole,
            subject,
            dates: [start.time()?, end.time()?],
            extensions: extensions.into_iter().map(Extension::parse).collect::<Option<_>>()?,
        })
    }

    fn extension(&self, id: &[u8]) -> Option<&[Element<'a>]> {
        self.extensions.iter().find(|extension| extension.id == id).map(|found| &found.members[..])
    }

    /// Version 1 has no extensions, and there a certificate that issues itself is one.
    pub(super) fn is_authority(&self) -> bool {
        match self.extension(BASIC_CONSTRAINTS) {
            Some(constraints) => constraints.first().is_some_and(Element::is_true),
            None => self.extensions.is_empty() && self.issuer == self.subject.whole,
        }
    }

    pub(super) fn limits_names(&self) -> bool {
        self.extension(NAME_CONSTRAINTS).is_some()
    }

    pub(super) fn has_host_names(&self) -> bool {
        let names = self.extension(ALTERNATIVE_NAMES).unwrap_or_default();
        names.iter().any(|name| [DNS_NAME, IP_ADDRESS].contains(&name.tag))
    }

    /// By its common name.
    pub(super) fn is_named(&self, host: &str) -> bool {
        let is_address = host.parse::<std::net::IpAddr>().is_ok();
        let domain = host.split_once('.').filter(|(_, domain)| !is_address && domain.contains('.'));
        let wildcard = domain.map(|(_, domain)| format!("*.{domain}"));
        let attributes = self.subject.members().into_iter().flatten().filter_map(Element::members);
        attributes.flatten().filter_map(Element::pair).any(|[id, name]| {
            let is = |text: &str| name.value.eq_ignore_ascii_case(text.as_bytes());
            id.value == COMMON_NAME && (is(host) || wildcard.as_deref().is_some_and(is))
        })
    }

    pub(super) fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        match (now.as_secs() as i64, self.dates) {
            (now, [start, _]) if now < start => Err(CertificateError::NotValidYet),
            (now, [_, end]) if now > end => Err(CertificateError::Expired),
            _ => Ok(()),
        }
    }

    /// Whether a server may use it.
    pub(super) fn check_purpose(&self) -> Result<(), CertificateError> {
        let known = [KEY_USAGE, ALTERNATIVE_NAMES, BASIC_CONSTRAINTS, PURPOSES];
        if self.extensions.iter().any(|other| other.is_critical && !known.contains(&other.id)) {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        match self.extension(PURPOSES) {
            Some(purposes) if !purposes.iter().any(|purpose| purpose.value == SERVER_PURPOSE) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_issued(
        &self,
        other: &Certificate,
        algorithms: &[&'static dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let stated = algorithms.iter().copied();
        let stated = stated.filter(|one| *one.signature_alg_id() == *other.signature_algorithm);
        other.issuer == self.subject.whole && self.has_signed(other.signed, other.signature, stated)
    }

    pub(super) fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
    ) -> bool {
        algorithms
            .filter(|algorithm| *algorithm.public_key_alg_id() == *self.key_algorithm)
            .any(|algorithm| algorithm.verify_signature(self.key, message, signature).is_ok())
    }
}

impl<'a> Extension<'a> {
    fn parse(element: Element<'a>) -> Option<Self> {
        let [id, ref flags @ .., value] = element.members()?[..] else { return None };
        let members = Element::first(value.value).and_then(Element::members).unwrap_or_default();
        Some(Self { id: id.value, is_critical: flags.iter().any(Element::is_true), members })
    }
}

/// One value in DER.
#[derive(Clone, Copy)]
struct Element<'a> {
    tag: u8,
    value: &'a [u8],
    /// With its tag and its length.
    whole: &'a [u8],
}

impl<'a> Element<'a> {
    fn first(bytes: &'a [u8]) -> Option<Self> {
        let (header, length) = match *bytes {
            [_, length @ ..=0x7f, ..] => (2, usize::from(length)),
            [_, 0x81, length, ..] => (3, usize::from(length)),
            [_, 0x82, high, low, ..] => (4, usize::from(u16::from_be_bytes([high, low]))),
            _ => return None,
        };
        let whole = bytes.get(..header + length)?;
        Some(Self { tag: whole[0], value: &whole[header..], whole })
    }

    fn members(self) -> Option<Vec<Self>> {
        let (mut rest, mut members) = (self.value, Vec::new());
        while !rest.is_empty() {
            let member = Self::first(rest)?;
            rest = &rest[member.whole.len()..];
            members.push(member);
        }
        Some(members)
    }

    fn pair(self) -> Option<[Self; 2]> {
        self.members()?.try_into().ok()
    }

    fn is_true(&self) -> bool {
        self.tag == BOOLEAN && self.value == [0xff]
    }

    /// A bit string begins with its number of unused bits.
    fn bits(self) -> Option<&'a [u8]> {
        self.value.strip_prefix(&[0])
    }

    fn time(self) -> Option<i64> {
        let text = str::from_utf8(self.value).ok().filter(|text| !text.contains('\0'))?;
        let century = match self.tag {
            UTC_TIME if text < "50" => "20",
            UTC_TIME => "19",
            _ => "",
        };
        let text = format!("{century}{text}");
        let (day, time) = text.split_at_checked("YYYYMMDD".len())?;
        DateTime::from_iso8601(&format!("{day}T{time}"), None).ok().map(|time| time.to_unix())
    }
}

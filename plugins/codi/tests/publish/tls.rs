//! Certificates as people make them. `mosquitto_pub` is the judge of which to trust.

use std::process::Command;

use crate::{
    broker::Broker,
    common::{Rig, start_error},
    eventually, free_port, report, rig,
};

/// `self NAME CN [OPTIONS]` signs its own certificate, unless it is given `-CA`; either way it is marked as a CA.
/// `issue NAME CN ISSUER [OPTIONS]` follows Mosquitto's manual, which gives X.509 version 1.
const TOOLS: &str = "
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    self() { n=$1 cn=$2; shift 2; openssl req -x509 $key -subj /CN=$cn -keyout $n.key -out $n.pem $*; }
    issue() {
        n=$1 cn=$2 by=$3; shift 3
        openssl req -new $key -subj /CN=$cn -keyout $n.key |
            openssl x509 -req -CA $by.pem -CAkey $by.key -CAcreateserial -out $n.pem $*
    }
    self ca ca; self impostor ca";

/// Returns the problem, if the result did not get through.
fn attempt(broker: &Broker, address: &str, files: &[(&str, &str)]) -> Option<String> {
    let property =
        |(key, name): &_| format!(" mqtt-{key}-file={:?}", broker.folder.path().join(name));
    let mut rig: Rig = rig(&format!(
        "mqtt-uri=mqtts://{address}{}",
        files.iter().map(property).collect::<String>()
    ));
    rig.publish(report(0));
    eventually("an outcome", || rig.stat("mqtt-sent") == 1 || rig.status().problem.is_some());
    rig.status().problem
}

fn listener(port: u16, name: &str, more: &str) -> String {
    format!(
        "listener {port} 127.0.0.1\nallow_anonymous true\ncertfile {name}.pem\nkeyfile {name}.key\n{more}\n"
    )
}

#[test]
fn a_certificate_is_trusted_if_and_only_if_mosquitto_pub_trusts_it() {
    let mut broker = Broker::new();
    broker.run(&format!(
        "{TOOLS}
         self bare 127.0.0.1
         self named x -addext subjectAltName=IP:127.0.0.1
         self misnamed 127.0.0.1 -addext subjectAltName=DNS:elsewhere
         self sha1 127.0.0.1 -sha1 -addext basicConstraints=CA:FALSE
         self marked 127.0.0.1 -CA ca.pem -CAkey ca.key
         self leaf 127.0.0.1 -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE
         self client 127.0.0.1 -CA ca.pem -CAkey ca.key -addext extendedKeyUsage=clientAuth
         issue old 127.0.0.1 ca
         issue other elsewhere ca
         issue expired 127.0.0.1 ca -days -1
         openssl x509 -in ca.pem -key ca.key -days -1 -out lapsed.pem
         issue grandchild 127.0.0.1 leaf
         self modern 127.0.0.1 -CA leaf.pem -CAkey leaf.key -addext basicConstraints=CA:FALSE
         key='-newkey rsa:2048 -nodes'; self rsa ca; issue oldrsa 127.0.0.1 rsa"
    ));
    let cases = [
        ("bare", "bare", None),
        ("named", "named", None),
        ("sha1", "sha1", None),
        ("marked", "ca", None),
        ("leaf", "ca", None),
        ("old", "ca", None),
        ("oldrsa", "rsa", None),
        ("bare", "named", Some("not trusted")),
        ("old", "impostor", Some("not trusted")),
        ("marked", "impostor", Some("not trusted")),
        ("grandchild", "leaf", Some("not trusted")),
        ("modern", "leaf", Some("not trusted")),
        ("misnamed", "misnamed", Some("not valid for name")),
        ("other", "ca", Some("does not name the host")),
        ("expired", "ca", Some("expired")),
        ("leaf", "lapsed", Some("expired")),
        ("old", "lapsed", Some("expired")),
        ("client", "ca", Some("Purpose")),
    ];
    let ports = crate::free_ports(cases.len());
    let listeners = cases.iter().zip(&ports).map(|(case, &port)| listener(port, case.0, ""));
    broker.start_with(&listeners.collect::<String>(), "");
    for ((name, trusted, cause), port) in cases.into_iter().zip(ports) {
        let ca_file = format!("{trusted}.pem");
        let judge = Command::new("mosquitto_pub")
            .args([
                "-h",
                "127.0.0.1",
                "-p",
                &port.to_string(),
                "--cafile",
                &ca_file,
                "-q",
                "1",
                "-t",
                "t",
                "-n",
            ])
            .current_dir(&broker.folder)
            .output();
        assert_eq!(judge.unwrap().status.success(), cause.is_none(), "{name} by {trusted}");
        let problem = attempt(&broker, &format!("127.0.0.1:{port}"), &[("ca", &ca_file)]);
        assert!(has_cause(&problem, cause), "{name} by {trusted}: {problem:?}");
    }
}

fn has_cause(problem: &Option<String>, cause: Option<&str>) -> bool {
    problem
        .as_ref()
        .zip(cause)
        .map_or(problem.as_deref() == cause, |(text, cause)| text.contains(cause))
}

#[test]
fn a_broker_of_tls_1_2_is_held_to_its_key() {
    let (mut broker, port) = (Broker::started(""), free_port());
    broker.run(&format!("{TOOLS}; issue old 127.0.0.1 ca"));
    // Mosquitto's own setting is only a minimum.
    broker.run(
        "printf 'openssl_conf=a\\n[a]\\nssl_conf=b\\n[b]\\nsystem_default=c\\n[c]\\nMaxProtocol=TLSv1.2\\n' >openssl.cnf",
    );
    broker.kill();
    broker.start_with(&listener(port, "old", ""), "");
    broker.run(&format!(
        "openssl s_client -connect 127.0.0.1:{port} </dev/null | grep 'New, TLSv1.2'"
    ));
    assert_eq!(attempt(&broker, &format!("127.0.0.1:{port}"), &[("ca", "ca.pem")]), None);
}

#[test]
fn a_client_certificate_is_sent_and_its_faults_are_named() {
    let (mut broker, port) = (Broker::new(), free_port());
    broker.run(&format!(
        "{TOOLS}; issue broker localhost ca; issue me me ca; self stranger me
         cat me.key me.pem >both.pem
         openssl pkey -in me.key -aes128 -passout pass:secret -out locked.key"
    ));
    broker.start_with(&listener(port, "broker", "cafile ca.pem\nrequire_certificate true"), "");
    for (files, cause) in [
        (&[("cert", "me.pem"), ("key", "me.key")][..], None),
        (&[("cert", "both.pem")], None),
        (&[], Some("client certificate")),
        (&[("cert", "stranger.pem"), ("key", "stranger.key")], Some("client certificate")),
    ] {
        let files = [files, &[("ca", "ca.pem")]].concat();
        let problem = attempt(&broker, &format!("localhost:{port}"), &files);
        assert!(has_cause(&problem, cause), "{files:?}: {problem:?}");
    }
    let plain = attempt(&broker, &format!("127.0.0.1:{}", broker.port), &[("ca", "ca.pem")]);
    assert!(has_cause(&plain, Some("TLS")), "{plain:?}");
    let mut rig = rig(&format!("mqtt-uri=127.0.0.1:{port}"));
    rig.publish(report(0));
    rig.await_warning("mqtts://");

    let file = |name| broker.folder.path().join(name);
    for (scheme, cert, key, cause) in [
        ("mqtts", "me.pem", "stranger.key", "is not that of mqtt-cert-file"),
        ("mqtts", "me.pem", "locked.key", "encrypted"),
        ("mqtts", "me.key", "me.pem", "has no certificate"),
        ("mqtts", "me.pem", "absent.key", "Cannot read mqtt-key-file"),
        ("mqtt", "me.pem", "me.key", "needs an mqtts://"),
    ] {
        let (cert, key) = (file(cert), file(key));
        let error = start_error(&format!(
            "codipublish mqtt-uri={scheme}://localhost:{port} mqtt-cert-file={cert:?} mqtt-key-file={key:?}"
        ));
        assert!(error.contains(cause), "{error}");
    }
}

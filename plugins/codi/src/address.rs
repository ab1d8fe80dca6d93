//! Where a server listens. The `codi` command shares this; it is not a public interface.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
};

/// From `HOST:PORT`, or from a port alone, which is then on loopback.
pub fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let bare = text.trim().trim_start_matches("http://").split('/').next().unwrap_or_default();
    if let Ok(port) = bare.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let invalid = |cause: String| format!("{text:?} is not a PORT or a HOST:PORT: {cause}");
    let addresses = bare.to_socket_addrs().map_err(|error| invalid(error.to_string()))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| invalid("it has no address".into()))
}

/// A listener that tokio can take over.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use super::socket_address;

    #[test]
    fn a_port_alone_is_on_loopback() {
        for text in ["9100", " :9100 ", "localhost:9100", "http://127.0.0.1:9100/metrics"] {
            assert_eq!(socket_address(text).unwrap().to_string(), "127.0.0.1:9100");
        }
        assert_eq!(socket_address("[::]:80").unwrap().to_string(), "[::]:80");
        assert!(socket_address("127.0.0.1").unwrap_err().contains("HOST:PORT"));
    }
}

//! What the command's web servers share.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

/// Pages load nothing from elsewhere, and no other page may frame them.
const POLICY: &str = "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'unsafe-inline'; \
                      img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

/// Does not wait for blocking work that is left, such as a count or a camera that hangs.
pub fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(task);
    runtime.shutdown_background();
    outcome
}

/// Serves `routes` from now on, and returns the bound address.
pub fn start(address: SocketAddr, routes: Router) -> Result<SocketAddr> {
    let listener = TcpListener::from_std(gstcodi::listen(address)?)?;
    let address = listener.local_addr()?;
    let guard = move |request, next| guarded(address, request, next);
    tokio::spawn(axum::serve(listener, routes.layer(middleware::from_fn(guard))).into_future());
    Ok(address)
}

/// Catches SIGINT and SIGTERM from now on; the future ends at the first.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

async fn guarded(address: SocketAddr, request: Request, next: Next) -> Response {
    // Prevents DNS rebinding: a site could point its name at loopback, and read the responses.
    let host = request.headers().get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
    let is_local = host.is_some_and(|host| host.is_ok_and(|host| is_loopback(host.host())));
    let mut response = match address.ip().is_loopback() && !is_local {
        true => (StatusCode::FORBIDDEN, "Ask for localhost or 127.0.0.1\n").into_response(),
        false => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// An error that the page shows as it is.
pub struct ErrorResponse(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for ErrorResponse {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, format!("{:#}", self.0)).into_response()
    }
}

/// Runs `work` on a blocking thread, so that other requests continue.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, ErrorResponse> {
    Ok(tokio::task::spawn_blocking(work).await??)
}

pub fn jpeg(bytes: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, "image/jpeg")], bytes).into_response()
}

//! Speaks TLS and HTTP for one host and port, or as a proxy for any.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::rustls::server::Acceptor;
use tokio_rustls::{LazyConfigAcceptor, rustls};

use super::{Authority, SharedScript};
use crate::case::answer::{Answer, Fault};
use crate::case::http::BodyStyle;
use crate::case::upstream::{Obstacle, UpstreamRequest};
use crate::server::http::PacedBody;

/// A client that says nothing for so long waits for a greeting, which HTTP does not have.
const FIRST_WORD: Duration = Duration::from_secs(1);
const WEB_PORTS: [u16; 4] = [80, 443, 8080, 8443];
const START_OF_TLS: u8 = 0x16;
const KEPT_OF_BODY: usize = 16 << 10;
const ANY_HOST: &str = "a host";
const TUNNEL: &[u8] = b"CONNECT ";
const MOST_CONNECTIONS: usize = 160;
const LONGEST_HEAD: usize = 128 << 10;

pub struct Service {
    pub authority: Arc<Authority>,
    pub script: SharedScript,
    pub host: String,
    pub port: u16,
}

impl Service {
    /// Each request names its host.
    pub fn of_proxy(authority: Arc<Authority>, script: SharedScript) -> Self {
        Self {
            authority,
            script,
            host: ANY_HOST.into(),
            port: 443,
        }
    }

    pub async fn accept_all(self, listener: TcpListener) {
        let (service, room) = (Arc::new(self), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        while let Ok(place) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(Duration::from_millis(10)).await;
                continue;
            };
            let service = service.clone();
            tokio::spawn(async move {
                if let Err(Some(obstacle)) = service.serve(stream).await {
                    let (host, port) = (&service.host, service.port);
                    service.script.lock().note_obstacle(host, port, obstacle);
                }
                drop(place);
            });
        }
    }

    async fn serve(&self, stream: TcpStream) -> Result<(), Option<Obstacle>> {
        // With no sandbox, nothing has held the connection back to ask.
        if self.host == ANY_HOST && !self.script.lock().admits(ANY_HOST, self.port) {
            return Ok(());
        }
        stream.set_nodelay(true).map_err(|_| None)?;
        let (mut stream, is_of_web) = (BufReader::new(stream), WEB_PORTS.contains(&self.port));
        let patience = if is_of_web { Duration::MAX } else { FIRST_WORD };
        let first = timeout(patience, stream.fill_buf()).await;
        let first = first
            .map_err(|_| Obstacle::OtherProtocol)?
            .map_err(|_| None)?;
        let mut host = self.host.clone();
        if let Some(rest) = first.strip_prefix(TUNNEL) {
            let name = rest
                .split(|byte| b": ".contains(byte))
                .next()
                .unwrap_or_default();
            host = String::from_utf8_lossy(name).into();
            open_tunnel(&mut stream).await.map_err(|_| None)?;
        }
        match stream.fill_buf().await.map_err(|_| None)?.first() {
            None => return Ok(()),
            Some(&START_OF_TLS) => {}
            Some(_) => return self.speak_http(stream, false).await,
        }
        let greeting = LazyConfigAcceptor::new(Acceptor::default(), stream).await;
        let greeting = greeting.map_err(|_| Obstacle::OtherProtocol)?;
        let name = greeting.client_hello().server_name().map(String::from);
        let settings = self.authority.settings_for(&name.unwrap_or(host));
        match greeting.into_stream(settings.map_err(|_| None)?).await {
            Ok(secured) => self.speak_http(secured, true).await,
            Err(error) => Err(Some(
                match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(rustls::Error::NoApplicationProtocol) => Obstacle::OtherProtocol,
                    _ => Obstacle::PinnedRoots,
                },
            )),
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        is_tls: bool,
    ) -> Result<(), Option<Obstacle>> {
        let has_asked = AtomicBool::new(false);
        let respond = service_fn(|request| {
            has_asked.store(true, Relaxed);
            self.respond(request, is_tls)
        });
        let mut builder = Builder::new();
        builder.max_buf_size(LONGEST_HEAD);
        let hang_up = self.script.lock().hang_up();
        let served = tokio::select! {
            served = builder.serve_connection(TokioIo::new(stream), respond) => served,
            () = hang_up.notified() => return Ok(()),
        };
        match served {
            _ if has_asked.load(Relaxed) => Ok(()),
            // An argument can spoil a request, or make it huge.
            Err(error) if error.is_parse() => {
                let is_foreign = !error.is_parse_too_large() && !WEB_PORTS.contains(&self.port);
                Err(is_foreign.then_some(Obstacle::OtherProtocol))
            }
            // Node looks at the certificate only after the handshake.
            _ => Err(is_tls.then_some(Obstacle::PinnedRoots)),
        }
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
        is_tls: bool,
    ) -> io::Result<Response<PacedBody>> {
        // It is not this service's own if that is a proxy.
        let named = request.headers().get(HOST).and_then(|it| it.to_str().ok());
        let named = named.and_then(|it| it.parse::<hyper::http::uri::Authority>().ok());
        let usual_port = if is_tls { 443 } else { 80 };
        let (host, port) = named.map_or((self.host.clone(), self.port), |it| {
            (
                it.host().to_lowercase(),
                it.port_u16().unwrap_or(usual_port),
            )
        });
        let (request, waiting) = (read(request, is_tls).await, Arc::new(()));
        let answer = (self.script.lock()).answer((&host, port), request, &waiting);
        let answer = answer.ok_or(io::ErrorKind::ConnectionReset)?;
        if let Some(delay) = answer.delay_ms {
            sleep(Duration::from_millis(delay)).await;
        }
        let mut body = Vec::from(answer.body());
        let style = match answer.fault {
            None => None,
            Some(Fault::Cut) => {
                // Even an empty body then has a start to send, and an end to withhold.
                body.extend(b"  ");
                Some(BodyStyle::Truncated)
            }
            Some(Fault::Silent) => std::future::pending().await,
            Some(Fault::Broken | Fault::Refused) => Err(io::ErrorKind::ConnectionReset)?,
        };
        let body = PacedBody::new(Bytes::from(body), style, &[]);
        head_of(&answer).body(body).map_err(io::Error::other)
    }
}

/// Reads the head of a proxy's request for a tunnel, and grants it.
async fn open_tunnel(stream: &mut BufReader<TcpStream>) -> io::Result<()> {
    let mut lines = (&mut *stream).take(LONGEST_HEAD as u64).lines();
    while lines
        .next_line()
        .await?
        .is_some_and(|line| !line.is_empty())
    {}
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
}

async fn read(request: Request<Incoming>, is_tls: bool) -> UpstreamRequest {
    let ((head, mut body), mut kept) = (request.into_parts(), Vec::new());
    while let Some(Ok(frame)) = body.frame().await {
        let data = frame.data_ref().map_or(&[][..], |data| data);
        kept.extend(data.iter().take(KEPT_OF_BODY - kept.len()));
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let headers = head.headers.iter();
    UpstreamRequest {
        is_tls,
        method: head.method.to_string(),
        target: head
            .uri
            .path_and_query()
            .map_or("/", |both| both.as_str())
            .into(),
        headers: headers
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
            .collect(),
        body: text(&kept),
    }
}

fn head_of(answer: &Answer) -> hyper::http::response::Builder {
    let usual = match (&answer.json, &answer.text) {
        (Some(_), _) => Some("application/json"),
        (_, Some(text)) if text.starts_with('<') => Some("text/html; charset=utf-8"),
        (_, text) => text.as_ref().map(|_| "text/plain; charset=utf-8"),
    };
    let mut head = Response::builder().status(answer.status());
    if let Some(usual) = usual.filter(|_| answer.header("content-type").is_none()) {
        head = head.header(CONTENT_TYPE, usual);
    }
    if let Some(number) = answer.mark {
        head = head.header("x-shakedown-answer", number);
    }
    let headers = answer.headers.iter();
    headers.fold(head, |head, (name, value)| head.header(name, value))
}

//! Keeps out web pages, which a browser on this machine lets send requests to loopback.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};

use super::refusal::Refusal;

pub async fn check(request: Request) -> Result<Request, Refusal> {
    let headers = request.headers();
    // A page can drop neither. Node's `fetch` sends only `Sec-Fetch-Mode`.
    if headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site") {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "a web page may not call this API"));
    }
    // A page's own name can be made to resolve to loopback.
    if !headers.get(header::HOST).is_none_or(|host| is_loopback(host.as_bytes())) {
        let problem = "the Host header must be localhost or a loopback address";
        return Err(Refusal::new(StatusCode::FORBIDDEN, problem));
    }
    Ok(request)
}

fn is_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    })
}

//! The one way in which HTTP clients are made, for servers and models alike.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};

use crate::error::Mistake;
use crate::project::expand;
use crate::project::secrets::Secrets;

/// A client for `url` that follows no redirect to another origin, so keys stay where they belong.
pub fn client(url: &str) -> Result<Client, Mistake> {
    let url = Url::parse(url).map_err(|error| format!("its address is not valid: {error}"))?;
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |next| {
        let keeps_body = matches!(next.status().as_u16(), 307 | 308);
        if keeps_body && next.url().origin() == origin && next.previous().len() < 5 {
            next.follow()
        } else {
            next.stop()
        }
    });
    let mut builder = Client::builder()
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|ip| ip.is_loopback())
    {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    builder
        .build()
        .map_err(|error| crate::error::chain(&error).into())
}

/// A user's headers, with `${NAME}` filled in.
pub fn headers(
    written: &BTreeMap<String, String>,
    secrets: &Secrets,
) -> Result<HeaderMap, Mistake> {
    written
        .iter()
        .map(|(name, value)| header(name, &expand(name, value, secrets)?))
        .collect()
}

pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Mistake> {
    let bad = || format!("the header {name} holds a character that HTTP does not allow");
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| bad())?;
    value.set_sensitive(true);
    Ok((name.parse().map_err(|_| bad())?, value))
}

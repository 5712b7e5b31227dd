//! Known clients: what each adds to its requests that the program's author did not write.

use http::HeaderMap;

#[derive(Debug)]
pub struct Client {
    /// Stored in cassettes, so that a stored request is read under the same rules as a live one.
    pub name: &'static str,
    /// A request is this client's if one of these headers starts with its text.
    pub recognised_by: &'static [(&'static str, &'static str)],
    /// Named patterns for ids. Equal ones stay equal, and the live one is written back. A group `value` narrows it.
    pub ids: &'static [(&'static str, &'static str)],
    /// Named patterns for text about the machine or its user. Anything matches there, and the text is not stored.
    pub noise: &'static [(&'static str, &'static str)],
    /// JSONPaths of fields that are neither matched nor stored.
    pub ignore: &'static [&'static str],
    /// Hosts and the starts of paths that it calls on the side. It does without them, so they get an unrecorded 404.
    pub side_requests: &'static [(&'static str, &'static str)],
    /// Hosts that only its side requests go to.
    pub side_hosts: &'static [&'static str],
    /// Variables that quieten it. One that is set already is left alone.
    pub variables: &'static [(&'static str, &'static str)],
    /// JSON files in a project whose `env` object it applies over its environment.
    pub settings: &'static [&'static str],
}

pub const CLIENTS: &[Client] = &[];

pub fn recognise(headers: &HeaderMap) -> Option<&'static Client> {
    let sent =
        |(name, start): &(&str, &str)| headers.get(*name).is_some_and(|v| v.as_bytes().starts_with(start.as_bytes()));
    CLIENTS.iter().find(|client| client.recognised_by.iter().any(sent))
}

pub fn named(name: &str) -> Option<&'static Client> {
    CLIENTS.iter().find(|client| client.name == name)
}

pub fn is_side_request(host: &str, path: &str) -> bool {
    let fits = |(side_host, start): &(&str, &str)| *side_host == host && path.starts_with(start);
    CLIENTS.iter().any(|client| client.side_requests.iter().any(fits))
}

pub fn is_side_host(host: &str) -> bool {
    CLIENTS.iter().any(|client| client.side_hosts.contains(&host))
}

//! The canonical form of a request, its key, its bindings and its nearest recording. No I/O, clock or environment.

/// The folders and the address that differ from one machine or run to the next. Each list holds every spelling of one
/// place (as given, and with symlinks resolved); the first is the one that is written back.
#[derive(Debug, Clone, Default)]
pub struct Places {
    pub root: Vec<String>,
    pub cwd: Vec<String>,
    pub home: Vec<String>,
    pub temp: Vec<String>,
    /// Such as `http://127.0.0.1:8123`. A scope's or a lane's URL is this, then [`SCOPE_PREFIX`], then one segment.
    pub proxy: Vec<String>,
}

pub const SCOPE_PREFIX: &str = "/_s/";

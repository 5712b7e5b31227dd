//! A request's URL without what a [`Prompt`](super::Prompt) already says, or leaves out.

const STREAMED: [(&str, &str); 3] = [
    (":streamGenerateContent", ":generateContent"),
    ("/converse-stream", "/converse"),
    ("/invoke-with-response-stream", "/invoke"),
];

/// The same for a streamed request and a plain one, and whichever `model` its path names.
pub fn endpoint(url: &str, model: Option<&str>) -> String {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let mut path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
    if let Some(plain) =
        STREAMED.iter().find_map(|(streamed, plain)| Some(format!("{}{plain}", path.strip_suffix(streamed)?)))
    {
        path = plain;
    }
    if let Some(model) = model {
        for folder in ["/models/", "/model/"] {
            path = path.replacen(&format!("{folder}{model}"), &format!("{folder}{{model}}"), 1);
        }
    }
    let query: Vec<&str> = query.split('&').filter(|pair| !matches!(*pair, "" | "alt=sse")).collect();
    if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) }
}

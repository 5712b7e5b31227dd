//! AWS Signature Version 4. A request that came by a route was signed for the proxy's address, and is signed again for
//! the real one with the same key, time and headers.

use bytes::Bytes;
use http::{HeaderMap, Request, header as name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ring::hmac;
use sha2::{Digest, Sha256};

use super::header;
use super::route::Destination;
use crate::config::Config;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What an `Authorization` header says about its signature.
pub struct Signed<'a> {
    key_id: &'a str,
    /// `<date>/<region>/<service>/aws4_request`
    scope: &'a str,
    pub region: &'a str,
    headers: &'a str,
}

impl<'a> Signed<'a> {
    pub fn read(headers: &'a HeaderMap) -> Option<Self> {
        let fields = header(headers, name::AUTHORIZATION)?.strip_prefix(ALGORITHM)?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let (key_id, scope) = field("Credential=")?.split_once('/')?;
        Some(Self { key_id, scope, region: scope.split('/').nth(1)?, headers: field("SignedHeaders=")? })
    }

    fn authorization(&self, request: &Request<Bytes>, secret: &str) -> String {
        let headers = request.headers();
        let names: Vec<_> = self.headers.split(';').filter(|name| headers.contains_key(*name)).collect();
        let line = |name: &&str| {
            let values = headers.get_all(*name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            let values: Vec<_> = values.map(|value| value.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
            format!("{name}:{}\n", values.join(","))
        };
        let (lines, names): (String, _) = (names.iter().map(line).collect(), names.join(";"));
        let payload = header(headers, "x-amz-content-sha256").map_or_else(|| digest(request.body()), str::to_owned);
        let (path, query) = (request.uri().path(), canonical_query(request.uri().query()));
        let path = if self.scope.split('/').nth(2) == Some("s3") { path.to_owned() } else { canonical_path(path) };
        let canonical = format!("{}\n{path}\n{query}\n{lines}\n{names}\n{payload}", request.method());

        let Self { key_id, scope, .. } = self;
        let time = header(headers, "x-amz-date").unwrap_or_default();
        let to_sign = format!("{ALGORITHM}\n{time}\n{scope}\n{}", digest(canonical.as_bytes()));
        let step = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        let signature =
            hex::encode(scope.split('/').chain([to_sign.as_str()]).fold(format!("AWS4{secret}").into_bytes(), step));
        format!("{ALGORITHM} Credential={key_id}/{scope}, SignedHeaders={names}, Signature={signature}")
    }
}

pub async fn renew(request: &mut Request<Bytes>, config: &Config, to: &Destination) -> Result<(), String> {
    let Some(signed) = Signed::read(request.headers()) else { return Ok(()) };
    match secret_of(signed.key_id, config).await {
        Some(secret) => {
            let authorization = signed.authorization(request, &secret).parse().map_err(|error| format!("{error}"))?;
            request.headers_mut().insert(name::AUTHORIZATION, authorization);
            Ok(())
        }
        // A stand-in may not check signatures at all. AWS would refuse this one without saying why.
        None if to.upstream.is_some() => Ok(()),
        None => Err("the request must be signed again, but its key is neither in AWS_ACCESS_KEY_ID and \
                     AWS_SECRET_ACCESS_KEY nor in the AWS credentials file; set those, or leave the client's endpoint \
                     alone so that it goes by HTTPS_PROXY"
            .into()),
    }
}

async fn secret_of(key_id: &str, config: &Config) -> Option<String> {
    if config.provider_variable("AWS_ACCESS_KEY_ID") == Some(key_id) {
        return config.provider_variable("AWS_SECRET_ACCESS_KEY").map(str::to_owned);
    }
    let named = config.variables.get("AWS_SHARED_CREDENTIALS_FILE").map(Into::into);
    let path = named.or_else(|| Some(config.variables.home()?.join(".aws/credentials")))?;
    let profiles = tokio::fs::read_to_string(path).await.ok()?;
    profiles.split("\n[").find_map(|profile| {
        let settings = || profile.lines().filter_map(|line| line.split_once('='));
        let value = |name| Some(settings().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?.1.trim());
        value("aws_secret_access_key").filter(|_| value("aws_access_key_id") == Some(key_id)).map(str::to_owned)
    })
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The path is normalised and encoded a second time, as every service but S3 asks.
fn canonical_path(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(percent_encode(segment.as_bytes(), RESERVED).to_string()),
        }
    }
    segments.extend(path.ends_with('/').then(String::new));
    format!("/{}", segments.join("/"))
}

fn canonical_query(query: Option<&str>) -> String {
    let encode = |text| percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), RESERVED).to_string();
    let pairs = query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| (encode(name), encode(value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signatures are botocore's.
    #[test]
    fn a_request_is_signed_as_the_sdk_signs_it() {
        for (service, path, signature) in [
            (
                "bedrock",
                "/model/a%3A0%2Fb/invoke?b=x%20y&a=1&a-b",
                "eb9384c4efa0797800e26efcf22343741488642362aeb5dad2e8330791405f67",
            ),
            ("bedrock", "/a//b/./c/../d/", "87dd823840151d617ca100de0b87605ea1aea5c4b8c74fbb98834aef371e993d"),
            ("s3", "/a%20b//c", "9671b8dfd489310aca687ac67312d629c11cd19e8a3ac0781c2c2b58abc22d7d"),
        ] {
            let scope = format!("20270102/us-east-1/{service}/aws4_request");
            let signed = Signed { key_id: "id", scope: &scope, region: "us-east-1", headers: "host;x-amz-date" };
            let request = Request::post(path).header("host", "h.test").header("x-amz-date", "20270102T080000Z");
            let authorization = signed.authorization(&request.body("{}".into()).unwrap(), "secret");
            assert!(authorization.ends_with(signature), "{path}");
        }
    }
}

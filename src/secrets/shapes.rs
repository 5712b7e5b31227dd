//! Credentials that announce themselves: provider keys, JWTs, private keys, signed URLs and passwords in URLs.
//!
//! A table of prefixes rather than one large regex, which would take longer to compile than a whole run may add.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::SHORTEST_SECRET;
use crate::rewrite::starts_word;

#[derive(Clone, Copy)]
enum Shape {
    /// At least this many letters and digits follow the prefix.
    Letters(usize),
    /// At least this many of those, `-` and `_`.
    Token(usize),
    /// At least this many characters of base64.
    Base64(usize),
    AwsKeyId,
    Jwt,
    PrivateKey,
    /// The prefix names a query parameter, whose value is the secret.
    Parameter,
    UrlPassword,
}

use Shape::{AwsKeyId, Base64, Jwt, Letters, Parameter, PrivateKey, Token, UrlPassword};

const SHAPES: &[(&str, Shape)] = &[
    ("sk-", Token(20)),
    ("csk-", Letters(32)),
    ("gsk_", Letters(32)),
    ("xai-", Letters(32)),
    ("pplx-", Letters(32)),
    ("nvapi-", Token(32)),
    ("tvly-", Token(24)),
    ("tgp_v1_", Token(32)),
    ("hf_", Letters(30)),
    ("r8_", Letters(32)),
    ("ek_", Letters(32)),
    ("lsv2_", Token(32)),
    ("AIza", Token(30)),
    ("ya29.", Token(20)),
    ("GOCSPX-", Token(20)),
    ("auth_tokens/", Letters(32)),
    ("dapi", Letters(32)),
    ("ABSK", Base64(109)),
    ("bedrock-api-key-", Base64(64)),
    ("AKIA", AwsKeyId),
    ("ASIA", AwsKeyId),
    ("ghp_", Letters(30)),
    ("gho_", Letters(30)),
    ("ghu_", Letters(30)),
    ("ghs_", Letters(30)),
    ("ghr_", Letters(30)),
    ("github_pat_", Token(40)),
    ("glpat-", Token(20)),
    ("npm_", Letters(36)),
    ("xoxb-", Token(20)),
    ("xoxp-", Token(20)),
    ("sk_live_", Letters(20)),
    ("rk_live_", Letters(20)),
    ("whsec_", Letters(24)),
    ("eyJ", Jwt),
    ("-----BEGIN ", PrivateKey),
    ("X-Amz-Signature=", Parameter),
    ("X-Amz-Credential=", Parameter),
    ("X-Amz-Security-Token=", Parameter),
    ("X-Goog-Signature=", Parameter),
    ("X-Goog-Credential=", Parameter),
    ("x-goog-signature=", Parameter),
    ("Signature=", Parameter),
    ("sig=", Parameter),
    ("access_token=", Parameter),
    ("://", UrlPassword),
];

static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let prefixes = SHAPES.iter().map(|(prefix, _)| prefix);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes).expect("the table is small")
});

pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = (text.len() >= SHORTEST_SECRET).then(|| PREFIXES.find_iter(text));
    let mut covered = 0;
    found.into_iter().flatten().filter_map(move |prefix| {
        let span = (prefix.start() >= covered).then(|| measure(SHAPES[prefix.pattern()].1, text, prefix.range()))??;
        covered = span.end;
        Some(span)
    })
}

fn is_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

/// The start of `text` while `keep` holds. No credential is longer than the bound, which keeps the search linear.
fn leading(text: &str, keep: impl Fn(char) -> bool) -> &str {
    let text = &text[..text.floor_char_boundary(16 * 1024)];
    &text[..text.find(|character| !keep(character)).unwrap_or(text.len())]
}

fn measure(shape: Shape, text: &str, prefix: Range<usize>) -> Option<Range<usize>> {
    let (before, rest) = (&text[..prefix.start], &text[prefix.end..]);
    let whole = |tail: &str| prefix.start..prefix.end + tail.len();
    match shape {
        Parameter => {
            let value = leading(rest, |c| is_token(c) || "%+/=.~".contains(c)).trim_end_matches('.');
            let in_query = ["?", "&", "&amp;", "\\u0026"].iter().any(|separator| before.ends_with(separator));
            (in_query && value.len() >= SHORTEST_SECRET).then_some(prefix.end..prefix.end + value.len())
        }
        UrlPassword => url_password(rest)
            .filter(|span| span.len() >= SHORTEST_SECRET)
            .map(|s| prefix.end + s.start..prefix.end + s.end),
        PrivateKey => {
            let kind = Some(leading(rest, |c| c.is_ascii_uppercase() || c == ' '))
                .filter(|kind| kind.contains("PRIVATE KEY"))?;
            let body = leading(rest[kind.len()..].strip_prefix("-----")?, |c| c.is_ascii());
            let start = prefix.end + kind.len() + "-----".len();
            let length =
                body.find("-----END ").unwrap_or_else(|| leading(body, |c| is_token(c) || "+/=\r\n".contains(c)).len());
            (length >= 32).then_some(start..start + length)
        }
        _ if !starts_word(text, prefix.start) => None,
        Letters(least) => {
            Some(leading(rest, |c| c.is_ascii_alphanumeric())).filter(|tail| tail.len() >= least).map(whole)
        }
        Token(least) => {
            let dotted = text[prefix.clone()].ends_with('.');
            let tail = leading(rest, |c| is_token(c) || (dotted && c == '.')).trim_end_matches('.');
            // Without a long unbroken run it is a name made of words, such as `sk-learn-compatible-estimators`.
            let is_words = text[prefix.clone()] == *"sk-" && tail.split(['-', '_']).all(|word| word.len() < 16);
            (tail.len() >= least && !is_words).then(|| whole(tail))
        }
        Base64(least) => Some(leading(rest, |c| c.is_ascii_alphanumeric() || "+/=".contains(c)))
            .filter(|tail| tail.len() >= least)
            .map(whole),
        AwsKeyId => {
            let tail = leading(rest, |c| c.is_ascii_alphanumeric());
            (tail.len() == 16 && !tail.contains(|c: char| c.is_ascii_lowercase())).then(|| whole(tail))
        }
        Jwt => {
            let mut segments = leading(rest, |c| is_token(c) || c == '.').split('.');
            let (header, claims, signature) = (segments.next()?, segments.next()?, segments.next()?);
            let length = header.len() + claims.len() + signature.len() + 2;
            (claims.starts_with("ey") && signature.len() >= 16).then(|| whole(&rest[..length]))
        }
    }
}

/// The password in what follows a URL's `://`.
pub fn url_password(rest: &str) -> Option<Range<usize>> {
    let authority = leading(rest, |c| c.is_ascii_graphic() && !"/?#\"'<>{}\\".contains(c));
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    Some(user.len() + 1..user.len() + 1 + password.len())
}

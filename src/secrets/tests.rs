use super::*;

fn gate(variables: &[(&str, &str)]) -> Gate {
    let variables: Vec<_> = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Gate::new(&[rules::Secret { pattern: r"[\w.]+@customer\.example".into() }], &variables).unwrap()
}

#[test]
fn a_variable_is_secret_by_its_name_and_its_length() {
    let value = "correct horse battery";
    for name in
        ["DB_PASSWORD", "PGPASSWORD", "github_token", "OPENAI_API_KEY_2", "AWS_BEARER_TOKEN_BEDROCK", "SMTP_PASS"]
    {
        assert_eq!(&*gate(&[(name, value)]).scrub(value), "‹secret›", "{name}");
    }
    for name in
        ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "TOKEN_FILE", "GIT_AUTHOR_NAME", "KEYBOARD", "MAX_TOKENS", "SSH_PUBLIC_KEY"]
    {
        assert_eq!(&*gate(&[(name, value)]).scrub(value), value, "{name}");
    }
    assert_eq!(&*gate(&[("API_KEY", "test")]).scrub("a test"), "a test");
    assert_eq!(
        &*gate(&[("DATABASE_URL", "postgres://app:long-enough-word@db/x")]).scrub("long-enough-word"),
        "‹secret›"
    );
}

#[test]
fn a_known_value_is_found_in_its_escaped_forms() {
    let gate = gate(&[("DB_PASSWORD", "pä\"ss/word+1\\2")]);
    let spellings = [
        r#"pä\"ss/word+1\\2"#,
        r#"p\u00e4\"ss\/word+1\\2"#,
        "p%C3%A4%22ss%2Fword%2B1%5C2",
        "p%c3%a4%22ss/word+1%5c2",
        "cMOkInNzL3dvcmQrMVwy",
    ];
    for spelled in spellings {
        assert_eq!(&*gate.scrub(&format!("is {spelled}.")), "is ‹secret›.", "{spelled}");
    }
    assert_eq!(&*gate.scrub(r#"{"a":"\u0070\u00E4\"ss/word+1\\2"}"#), r#"{"a":"‹secret›"}"#);
}

#[test]
fn a_known_value_is_found_as_other_languages_quote_it() {
    let gate = gate(&[("DB_PASSWORD", "it's <a&b> word")]);
    for spelled in
        [r"it's \u003ca\u0026b\u003e word", "it's &lt;a&amp;b&gt; word", r"it\'s <a&b> word", r"it'\''s <a&b> word"]
    {
        assert_eq!(&*gate.scrub(spelled), "‹secret›", "{spelled}");
    }
}

#[test]
fn secrets_that_overlap_go_together() {
    let gate = gate(&[("A_TOKEN", "aaaaaaaabbbbbb"), ("B_TOKEN", "bbbbbbcccccccc"), ("C_TOKEN", "aaaaaabbbbbb")]);
    assert_eq!(&*gate.scrub("<aaaaaaaabbbbbbcccccccc>"), "<‹secret›>");
}

#[test]
fn shapes_are_found_as_whole_tokens() {
    let tail = "Ab1".repeat(14);
    let cases = [
        (format!("key=sk-proj-{tail}."), "key=‹secret›."),
        (format!("密钥AIza{tail}"), "密钥‹secret›"),
        (format!(r"line\nghp_{tail}"), r"line\n‹secret›"),
        (format!("ABSK{tail}+{tail}/{tail}= ok"), "‹secret› ok"),
        (format!("bedrock-api-key-{tail}/{tail}== ok"), "‹secret› ok"),
        (format!("auth_tokens/{tail} dapi{}", "0f".repeat(16)), "‹secret› ‹secret›"),
        (format!("AKIA{} ok", "A2".repeat(8)), "‹secret› ok"),
        (format!("eyJ{tail}.eyJ{tail}.{tail}."), "‹secret›."),
        (format!("https://x.test/a?se=1&sig={tail}%3D&sp=r"), "https://x.test/a?se=1&sig=‹secret›&sp=r"),
        (format!("redis://app:{tail}@db"), "redis://app:‹secret›@db"),
        (format!("-----BEGIN PRIVATE KEY-----\n{tail}\n-----END "), "-----BEGIN PRIVATE KEY-----‹secret›-----END "),
        ("%de ?to=ann%40customer.example&x=%20".into(), "%de ?to=‹secret›&x=%20"),
        ("to ann.b@customer.example".into(), "to ‹secret›"),
    ];
    for (text, scrubbed) in cases {
        assert_eq!(&*gate(&[]).scrub(&text), scrubbed);
    }
    let harmless = [
        format!("task-{tail}"),
        "sk-learn-compatible-estimators-guide".into(),
        format!(r#"{{"password":"{tail}"}}"#),
        format!("-----BEGIN CERTIFICATE-----\n{tail}\n-----END "),
        "http://localhost:8080/users/someone-with-a-long-name@example.com".into(),
    ];
    for text in harmless {
        assert_eq!(&*gate(&[]).scrub(&text), text);
    }
}

#[test]
fn credentials_are_learned_from_headers() {
    let headers = [
        ("authorization", "Basic dXNlcjphLWxvbmctcGFzc3dvcmQ="),
        ("x-goog-api-key", "goog-0123456789"),
        ("cookie", "theme=solarized-light; session=cookie-0123456789"),
        ("api_key", "under-0123456789"),
        ("token", "bare-0123456789"),
        ("idempotency-key", "retry-0123456789"),
    ];
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let gate = gate(&[]);
    gate.learn(credentials::in_headers(&headers));
    assert_eq!(&*gate.scrub("under-0123456789 bare-0123456789"), "‹secret› ‹secret›");
    assert_eq!(
        &*gate.scrub("a-long-password goog-0123456789 cookie-0123456789 solarized-light retry-0123456789"),
        "‹secret› ‹secret› ‹secret› solarized-light retry-0123456789"
    );
}

#[test]
fn a_file_that_still_holds_a_known_value_is_not_admitted() {
    let leak = gate(&[("PIN_SECRET", "123456789012")]).admit(r#"{"pin":123456789012}"#.into()).unwrap_err();
    assert!(leak.to_string().starts_with("the value of PIN_SECRET "));
}

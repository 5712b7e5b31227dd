//! Just enough JSON for this example: strings, written and found by their key.

pub fn quote(text: &str) -> String {
    let escape = |character| match character {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", character as u32),
        other => other.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The value of the first field with this key, if it is a string.
pub fn string(json: &str, key: &str) -> Option<String> {
    let mut rest = json.split_once(&format!("\"{key}\":"))?.1.trim_start().strip_prefix('"')?.chars();
    let mut units = Vec::new();
    loop {
        match rest.next()? {
            '"' => return String::from_utf16(&units).ok(),
            '\\' => units.push(match rest.next()? {
                'u' => u16::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16).ok()?,
                'b' => 0x08,
                't' => 0x09,
                'n' => 0x0a,
                'f' => 0x0c,
                'r' => 0x0d,
                other => other as u16,
            }),
            other => units.extend_from_slice(other.encode_utf16(&mut [0; 2])),
        }
    }
}

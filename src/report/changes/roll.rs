//! Names as many tests as can be in a given number of bytes.

use std::collections::BTreeMap;

/// Every name in full if that fits. Else with what neighbours share written once, as a shell would: `cart/test_{a,b}`.
/// Else as many of those as fit, and the number of the rest.
pub fn call(names: &[&str], room: usize) -> String {
    const LAST_WORDS: usize = 40;
    let whole = names.join("\n");
    if whole.len() <= room {
        return whole;
    }
    let mut names = names.to_vec();
    names.sort_unstable();
    names.dedup();
    let all = alternatives(&names).join("\n");
    if all.len() <= room {
        return all;
    }
    let first = |count: usize| alternatives(&names[..count]).join("\n");
    let counts: Vec<usize> = (1..=names.len()).collect();
    let count = counts.partition_point(|&count| first(count).len() + LAST_WORDS <= room);
    format!("{}\n… and {} more", first(count), names.len() - count)
}

fn alternatives(names: &[&str]) -> Vec<String> {
    let mut by_first_word: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for name in names {
        let (word, rest) = name.split_at(name.find(['/', '_', '-', '.']).map_or(name.len(), |at| at + 1));
        by_first_word.entry(word).or_default().push(rest);
    }
    let joined = |(word, rests): (&str, Vec<&str>)| match rests[..] {
        [rest] => format!("{word}{rest}"),
        _ => match &alternatives(&rests)[..] {
            [one] => format!("{word}{one}"),
            several => format!("{word}{{{}}}", several.join(",")),
        },
    };
    by_first_word.into_iter().map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_shortened_only_as_far_as_the_room_demands() {
        let names = ["shop/test_cart_add", "shop/test_cart_remove", "shop/test_pay", "login"];
        assert_eq!(call(&names, 100), names.join("\n"));
        assert_eq!(call(&names, 50), "login\nshop/test_{cart_{add,remove},pay}");
        let many: Vec<String> = (0..100).map(|number| format!("case-{number:02}")).collect();
        let many: Vec<&str> = many.iter().map(String::as_str).collect();
        assert_eq!(call(&many, 55), "case-{00,01,02}\n… and 97 more");
    }
}

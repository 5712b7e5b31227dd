//! Whether a command runs only some of its tests, as far as its words show. A doubt counts as a filter, which only
//! keeps cassettes.

/// Flags with which pytest, vitest, jest, Playwright, `go test`, `cargo test` and RSpec run only some tests.
const FLAGS: &str = "-k -t -g -e -run -skip --lf --last-failed --sw --stepwise --deselect --ignore --ignore-glob \
    --shard --shard-id --splits --partition --grep --grep-invert --changed --onlyChanged --only-changed --exclude \
    --testNamePattern --test-name-pattern --testPathPattern --testPathPatterns --example --tag --test --skip --exact";
const SOURCE_ENDINGS: [&str; 10] = ["py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "rb", "go"];

/// `pytest_options` are those that pytest adds from its environment.
pub fn is_filtered(command: &[String], pytest_options: &str) -> bool {
    let words: Vec<&str> = command.iter().flat_map(|argument| split(argument)).collect();
    let after = |names: &[&str]| {
        let runner = words.iter().position(|word| names.iter().any(|name| word.contains(name)));
        runner.map_or(&[][..], |runner| &words[runner + 1..]).iter().copied()
    };
    // Node's own `--test` is the runner, and so is not among the words after it.
    after(&["test", "jest", "rspec"]).any(selects)
        || after(&["pytest", "py.test"]).any(|word| has_short_flag(word, ['k', 'm']))
        || after(&["vitest", "jest", "playwright", "rspec"]).any(|word| has_short_flag(word, ['t', 'g', 'e']))
        || split(pytest_options).any(|word| selects(word) || has_short_flag(word, ['k', 'm']))
}

/// An argument may be a whole line for a shell.
fn split(argument: &str) -> impl Iterator<Item = &str> {
    argument.split(|character: char| character.is_whitespace() || "'\";&|()".contains(character))
}

fn selects(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    if word.starts_with('-') { FLAGS.split(' ').any(|flag| flag == name) } else { names_tests(name) }
}

/// A node id, a test file with or without a line, or something within a folder of tests.
pub fn names_tests(word: &str) -> bool {
    let is_of_tests = |name: &str| name.contains("test") || name.contains("spec");
    let path = word.split(':').next().unwrap_or_default().trim_end_matches(['/', '.']);
    let is_source = path.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending));
    let is_inside = path.rsplit_once('/').is_some_and(|(folder, _)| is_of_tests(folder));
    word.contains("::") || (!path.contains(".config.") && (is_inside || (is_source && is_of_tests(path))))
}

/// Also joined to its value or to switches, as in `-kone` and `-xvk`.
fn has_short_flag<const N: usize>(word: &str, flags: [char; N]) -> bool {
    word.strip_prefix('-').is_some_and(|rest| rest.trim_start_matches(['x', 'v', 'q', 's', 'l']).starts_with(flags))
}

#[cfg(test)]
mod tests {
    use super::is_filtered;

    #[test]
    fn a_filter_is_told_from_other_arguments() {
        for line in ["pytest -xvk a", "jest -tname", "npx vitest run a.test.ts", "rspec a_spec.rb:4", "pytest tests/a"]
        {
            assert!(is_filtered(&[line.into()], ""), "{line}");
        }
        let whole = ["python -m pytest -xq tests/", "go test -timeout 1m ./...", "vitest -c vitest.config.ts"];
        for line in whole.into_iter().chain(["node --test", "python tests/agent.py -m gpt"]) {
            assert!(!is_filtered(&[line.into()], "-q"), "{line}");
        }
        assert!(is_filtered(&["make".into()], "-m fast"));
    }
}

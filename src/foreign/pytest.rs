//! From the path of a cassette that pytest-recording or pytest-vcr wrote, to the scope of its test.

use std::collections::HashMap;

/// The tests that pytest knows, by the name that their cassette would have.
///
/// That name has lost outer classes, and has `-` for each of these characters, so only a list of tests can undo it.
#[derive(Default)]
pub struct Tests(HashMap<String, Vec<Test>>);

const REPLACED: [char; 11] = ['<', '>', '?', '%', '*', ':', '|', '"', '\'', '/', '\\'];
const FOLDER: &str = "cassettes";

struct Test {
    /// Its file's path from the rootdir, without `.py`.
    module: String,
    scope: String,
}

#[derive(Debug, PartialEq)]
pub enum Named {
    /// Several where their tests shared the cassette.
    Known(Vec<String>),
    /// From the path alone.
    Guessed(String),
}

impl Tests {
    /// Takes node ids such as `tests/test_a.py::TestB::test_c[d]`, and passes over any other line.
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let mut tests = Self::default();
        for (module, rest) in ids.into_iter().filter_map(|id| id.trim().split_once(".py::")) {
            let (names, parameters) = split_parameters(rest);
            let names: Vec<&str> = names.split("::").collect();
            let cassette = names[names.len().saturating_sub(2)..].join(".") + &parameters.replace(REPLACED, "-");
            let scope = format!("{module}/{}{}", names.join("/"), parameters.replace('/', "%2F"));
            tests.0.entry(cassette).or_default().push(Test { module: module.to_owned(), scope });
        }
        tests
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `path` leads from the rootdir to the cassette, and has no ending.
    pub fn scopes(&self, path: &str) -> Named {
        let (folder, name) = split_last(path);
        let (above, module_name) = split_last(folder);
        let mut module: Vec<&str> = folder.split('/').filter(|part| !part.is_empty()).collect();
        module.iter().rposition(|part| *part == FOLDER).map(|at| module.remove(at));
        let module = module.join("/");

        let alike = self.0.get(&name.replace(REPLACED, "-")).map_or(&[][..], Vec::as_slice);
        let layouts: [&dyn Fn(&Test) -> bool; 3] = [
            &|test| test.module == module,
            // pytest-vcr has one folder for all the modules beside it.
            &|test| module_name == FOLDER && split_last(&test.module).0 == above,
            // A `vcr_cassette_dir` fixture has moved the module's folder.
            &|test| {
                let is_here = |test: &Test| split_last(&test.module).1 == module_name;
                is_here(test) && alike.iter().all(|other| other.module == test.module || !is_here(other))
            },
        ];
        for fits in layouts {
            let scopes: Vec<String> = alike.iter().filter(|test| fits(test)).map(|test| test.scope.clone()).collect();
            if !scopes.is_empty() {
                return Named::Known(scopes);
            }
        }
        let (names, parameters) = split_parameters(name);
        Named::Guessed(format!("{module}/{}{parameters}", names.replace('.', "/")).trim_start_matches('/').to_owned())
    }
}

fn split_parameters(name: &str) -> (&str, &str) {
    name.split_at(name.find('[').unwrap_or(name.len()))
}

fn split_last(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_tests_restores_what_a_file_name_has_lost() {
        let tests =
            Tests::new(["tests/test_a.py::TestOuter::TestInner::test_b[openai/gpt-4.1::x]", "3 tests collected"]);
        let known = Named::Known(vec!["tests/test_a/TestOuter/TestInner/test_b[openai%2Fgpt-4.1::x]".into()]);
        for folder in ["tests/cassettes/test_a", "tests/cassettes", "fixtures/vcr/test_a"] {
            assert_eq!(tests.scopes(&format!("{folder}/TestInner.test_b[openai-gpt-4.1--x]")), known, "{folder}");
        }
        let guessed = Named::Guessed("test_c/TestD/test_e[gpt-4.1]".into());
        assert_eq!(tests.scopes("cassettes/test_c/TestD.test_e[gpt-4.1]"), guessed);
    }
}

use super::section;

#[derive(Default)]
pub struct Started {
    pub written: Vec<String>,
    /// Files that were there already, each with the lines that it lacks.
    pub kept: Vec<(String, Vec<String>)>,
    pub has_scenarios: bool,
    /// The command that runs the project's own tests behind the proxy.
    pub test: Option<&'static str>,
    pub advice: Option<&'static str>,
}

impl Started {
    pub fn result(&self) -> String {
        let mut out = String::new();
        section(&mut out, "Wrote:", self.written.iter().cloned(), usize::MAX);
        let kept = |(name, lacking): &(String, Vec<String>)| match lacking.is_empty() {
            true => name.clone(),
            false => format!("{name}; add these lines to it:\n      {}", lacking.join("\n      ")),
        };
        section(&mut out, "Left as it was:", self.kept.iter().map(kept), usize::MAX);
        out
    }

    pub fn next_steps(&self) -> String {
        let first = match self.has_scenarios {
            true => "Run `dubtape test` to record your scenarios.",
            false => {
                "Set OPENAI_API_KEY, or put your own program in scenarios/first.yaml. Run `dubtape test` to record it."
            }
        };
        let own =
            self.test.zip(self.advice).map(|(test, advice)| format!("Run `{test}` to record your tests. {advice}"));
        let steps = [first.to_owned()].into_iter().chain(own).chain([
            "Put the account that has dubtape in place of OWNER in the workflow. Commit it, cassettes/ and goldens/."
                .into(),
            "After you change a prompt, run the tests again, then `dubtape review` and `dubtape diff --base main`."
                .into(),
        ]);
        steps.zip(1..).fold("Next:\n".into(), |text: String, (step, number)| text + &format!("  {number}. {step}\n"))
    }
}

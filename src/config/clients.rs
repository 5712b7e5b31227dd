//! Known clients: what each adds to its requests that the program's author did not write.

use std::path::Path;

use http::HeaderMap;
use serde_json::json;

#[derive(Debug)]
pub struct Client {
    /// Stored in cassettes, so that a stored request is read under the same rules as a live one.
    pub name: &'static str,
    /// A request is this client's if one of these headers starts with its text.
    pub recognised_by: &'static [(&'static str, &'static str)],
    /// Named patterns for ids. Equal ones stay equal, and the live one is written back. A group `value` narrows it.
    pub ids: &'static [(&'static str, &'static str)],
    /// Named patterns for text about the machine or its user. Anything matches there, and the text is not stored.
    pub noise: &'static [(&'static str, &'static str)],
    /// JSONPaths of fields that are neither matched nor stored.
    pub ignore: &'static [&'static str],
    /// Hosts and the starts of paths that it calls on the side. It does without them, so they get an unrecorded 404.
    pub side_requests: &'static [(&'static str, &'static str)],
    /// Variables that quieten it. One that is set already is left alone.
    pub variables: &'static [(&'static str, &'static str)],
    /// JSON files in a project whose `env` object it applies over its environment.
    pub settings: &'static [&'static str],
    pub profile: Option<Profile>,
}

/// A fresh config folder in place of the user's own, whose instructions, skills and plugins would enter its prompts.
#[derive(Debug)]
pub struct Profile {
    /// The variable that names the folder.
    pub variable: &'static str,
    /// The one file in it, and that file's text for a user's home folder.
    pub file: &'static str,
    pub text: fn(Option<&Path>) -> String,
}

const PLAIN: Client = Client {
    name: "",
    recognised_by: &[],
    ids: &[],
    noise: &[],
    ignore: &[],
    side_requests: &[],
    variables: &[],
    settings: &[],
    profile: None,
};

/// The random part of the folder that holds the profiles.
const PROFILE_ID: (&str, &str) = ("profile", r"\bdubtape-(?<value>[[:alnum:]]{6})[/\\](?:claude-code|codex)\b");

pub const CLIENTS: &[Client] = &[
    Client {
        name: "claude-code",
        recognised_by: &[("user-agent", "claude-cli/"), ("x-claude-code-session-id", "")],
        ids: &[
            PROFILE_ID,
            ("agent", r"\ba[0-9a-f]{16}\b"),
            (
                "task",
                r#"(?:background with ID: |<task[-_]id>|[/\\](?:tasks|tool-results)[/\\]|"task_id": ?"|stopped task: )(?<value>b[0-9a-z]{8})\b"#,
            ),
            ("user-id", r"[/\\]claude-(?<value>\d+)[/\\]"),
        ],
        noise: &[
            ("billing", r"^x-anthropic-billing-header: (?<value>.*)"),
            ("platform", r"(?m)^(?: - )?Platform: (?<value>darwin|linux|win32)$"),
            ("shell", r"(?m)^(?: - )?Shell: (?<value>.+)\n(?: - )?OS Version: "),
            ("os", r"(?m)^(?: - )?OS Version: (?<value>.+)$"),
            (
                "git-status",
                r"(?s)(?:# gitStatus\n|gitStatus: )This is the git status[^\n]*\n+(?<value>Current branch: .*?)(?:\n\nClaude Code attached |\n*</system-reminder>|\z)",
            ),
            ("email", r"# userEmail\n(?<value>.+)"),
            ("month", r"The current month is (?<value>\w+ \d{4})"),
            ("duration", r"(?:\nduration_ms: |<duration_ms>)(?<value>\d+)"),
        ],
        // A tool call's input only repeats a recorded answer, and a bare task id could be a word.
        ignore: &["$.metadata", "$.diagnostics", "$.messages[*].content[*].input.task_id"],
        side_requests: &[
            ("api.anthropic.com", "/api/hello"),
            ("api.anthropic.com", "/api/claude_c"),
            ("api.anthropic.com", "/api/directory/"),
            ("api.anthropic.com", "/api/event_logging/"),
        ],
        variables: &[("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
        settings: &[".claude/settings.json", ".claude/settings.local.json"],
        profile: Some(Profile { variable: "CLAUDE_CONFIG_DIR", file: "settings.json", text: claude_settings }),
    },
    Client {
        name: "codex",
        recognised_by: &[("originator", "codex"), ("user-agent", "codex"), ("x-codex-window-id", "")],
        ids: &[
            PROFILE_ID,
            (
                "process",
                r#"(?:Process running with session ID |<command_sessions>[a-z]+ |^\{(?:"chars": ?".*", ?)?"session_id": ?)(?<value>\d+)"#,
            ),
            // Its name for its first agent, which is not the home folder of a user called root.
            ("root-agent", r"(?:`|\bto=)(?<value>/root)(?:`|/task\d)"),
        ],
        noise: &[
            ("shell", r"<shell>(?<value>[^<\n]*)</shell>"),
            ("time-zone", r"<timezone>(?<value>[^<\n]*)</timezone>"),
            ("chunk", r"(?m)^Chunk ID: (?<value>[0-9a-f]+)$"),
            ("duration", r"(?m)^Wall time:? (?<value>[\d.]+) seconds$"),
            // It counts the paths in a command's output, which are bound.
            ("token-count", r"(?m)^Original token count: (?<value>\d+)$"),
        ],
        ignore: &["$.client_metadata", "$.input[*].id", "$.input[*].internal_chat_message_metadata_passthrough"],
        side_requests: &[("chatgpt.com", "/backend-api/codex/models")],
        profile: Some(Profile { variable: "CODEX_HOME", file: "config.toml", text: codex_config }),
        ..PLAIN
    },
    Client {
        name: "openai-agents",
        side_requests: &[("api.openai.com", "/v1/traces/ingest")],
        variables: &[("OPENAI_AGENTS_DISABLE_TRACING", "1")],
        ..PLAIN
    },
    Client {
        name: "langchain",
        side_requests: &[("api.smith.langchain.com", "/info"), ("api.smith.langchain.com", "/runs")],
        ..PLAIN
    },
];

/// It also looks for instructions in every folder above the project, and the home folder is usually one of them.
fn claude_settings(home: Option<&Path>) -> String {
    let personal = home.iter().flat_map(|home| [".claude/CLAUDE.md", ".claude/rules/**"].map(|file| home.join(file)));
    json!({ "claudeMdExcludes": personal.map(|path| path.display().to_string()).collect::<Vec<_>>() }).to_string()
}

/// It would fetch plugins and send metrics, and it finds personal skills outside its own folder too.
fn codex_config(home: Option<&Path>) -> String {
    let skills = home
        .into_iter()
        .flat_map(|home| walkdir::WalkDir::new(home.join(".agents/skills")).follow_links(true).max_depth(4));
    let skills = skills.flatten().filter(|entry| entry.file_name() == "SKILL.md");
    let off = skills.map(|skill| {
        format!("\n[[skills.config]]\npath = {}\nenabled = false\n", json!(skill.path().to_string_lossy()))
    });
    "check_for_update_on_startup = false\nfeatures.plugins = false\nanalytics.enabled = false\n".to_owned()
        + &off.collect::<String>()
}

pub fn recognise(headers: &HeaderMap) -> Option<&'static Client> {
    let sent =
        |(name, start): &(&str, &str)| headers.get(*name).is_some_and(|v| v.as_bytes().starts_with(start.as_bytes()));
    CLIENTS.iter().find(|client| client.recognised_by.iter().any(sent))
}

pub fn is_side_request(host: &str, path: &str) -> bool {
    let fits = |(side_host, start): &(&str, &str)| *side_host == host && path.starts_with(start);
    CLIENTS.iter().any(|client| client.side_requests.iter().any(fits))
}

pub fn is_side_host(host: &str) -> bool {
    CLIENTS.iter().any(|client| client.side_requests.iter().any(|(side_host, _)| *side_host == host))
}

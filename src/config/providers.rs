//! Known providers: their hosts, and the variables that their SDKs read. A new provider is one row.

use super::hosts::fits;

#[derive(Debug)]
pub struct Provider {
    /// The short route, and the start of its cassettes' file names.
    pub name: &'static str,
    /// What the short route stands for. `None` where each account or region has a host of its own.
    pub host: Option<&'static str>,
    /// Patterns for its other hosts.
    pub other_hosts: &'static [&'static str],
    /// The path in the base URL that its official SDK takes.
    pub base_path: &'static str,
    /// In the order in which clients prefer them.
    pub base_url_variables: &'static [&'static str],
    /// The usual one first.
    pub key_variables: &'static [&'static str],
}

impl Provider {
    const fn at(name: &'static str, host: &'static str, base_path: &'static str) -> Self {
        Self { host: Some(host), base_path, ..Self::across(name, &[]) }
    }

    const fn across(name: &'static str, other_hosts: &'static [&'static str]) -> Self {
        Self { name, host: None, other_hosts, base_path: "", base_url_variables: &[], key_variables: &[] }
    }

    const fn also(self, other_hosts: &'static [&'static str]) -> Self {
        Self { other_hosts, ..self }
    }

    const fn urls(self, base_url_variables: &'static [&'static str]) -> Self {
        Self { base_url_variables, ..self }
    }

    const fn keys(self, key_variables: &'static [&'static str]) -> Self {
        Self { key_variables, ..self }
    }

    pub fn serves(&self, host: &str) -> bool {
        self.host == Some(host) || self.other_hosts.iter().any(|pattern| fits(pattern, host))
    }

    /// The header that carries the value of one of its key variables.
    pub fn key_header(&self, variable: &str, key: &str) -> (&'static str, String) {
        match (self.name, variable) {
            (_, "ANTHROPIC_API_KEY") => ("x-api-key", key.into()),
            ("gemini", _) => ("x-goog-api-key", key.into()),
            ("azure", _) if variable.ends_with("_KEY") => ("api-key", key.into()),
            _ => ("authorization", format!("Bearer {key}")),
        }
    }

    /// A base URL variable's value as a whole URL. `OLLAMA_HOST` may leave out the scheme, the host and the port.
    pub(super) fn spell_out(&self, value: &str) -> String {
        if self.name != "ollama" || value.contains("://") {
            return value.to_owned();
        }
        let (authority, path) = value.split_at(value.find('/').unwrap_or(value.len()));
        let (host, port) =
            authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, "11434"));
        format!("http://{}:{port}{path}", if host.is_empty() { "127.0.0.1" } else { host })
    }
}

pub const OLLAMA_HOST: &str = "localhost:11434";

pub const PROVIDERS: &[Provider] = &[
    Provider::at("openai", "api.openai.com", "/v1")
        .also(&["*.api.openai.com"])
        .urls(&["OPENAI_BASE_URL", "OPENAI_API_BASE"])
        .keys(&["OPENAI_API_KEY", "CODEX_API_KEY"]),
    Provider::at("anthropic", "api.anthropic.com", "")
        .also(&["aws-external-anthropic.*.api.aws", "claude.googleapis.com"])
        .urls(&["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"])
        .keys(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]),
    Provider::at("gemini", "generativelanguage.googleapis.com", "").urls(&["GOOGLE_GEMINI_BASE_URL"]).keys(&[
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
    ]),
    Provider::at("vertex", "aiplatform.googleapis.com", "")
        .also(&["*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"])
        .urls(&["GOOGLE_VERTEX_BASE_URL"]),
    Provider::across("azure", &["*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"])
        .keys(&["AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"]),
    Provider::across("bedrock", &["bedrock*.amazonaws.com", "bedrock*.api.aws"])
        .urls(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"])
        .keys(&["AWS_BEARER_TOKEN_BEDROCK"]),
    Provider::at("mistral", "api.mistral.ai", "")
        .also(&["codestral.mistral.ai", "api.*.mistral.ai"])
        .keys(&["MISTRAL_API_KEY"]),
    Provider::at("cohere", "api.cohere.com", "")
        .also(&["api.cohere.ai"])
        .urls(&["CO_API_URL"])
        .keys(&["CO_API_KEY", "COHERE_API_KEY"]),
    Provider::at("groq", "api.groq.com", "").urls(&["GROQ_BASE_URL"]).keys(&["GROQ_API_KEY"]),
    Provider::at("deepseek", "api.deepseek.com", "").keys(&["DEEPSEEK_API_KEY"]),
    Provider::at("xai", "api.x.ai", "/v1").keys(&["XAI_API_KEY"]),
    Provider::at("openrouter", "openrouter.ai", "/api/v1").keys(&["OPENROUTER_API_KEY"]),
    Provider::at("together", "api.together.xyz", "/v1")
        .also(&["api.together.ai"])
        .urls(&["TOGETHER_BASE_URL"])
        .keys(&["TOGETHER_API_KEY", "TOGETHER_AI_API_KEY"]),
    Provider::at("ollama", OLLAMA_HOST, "").urls(&["OLLAMA_HOST"]),
    Provider::at("ollama-cloud", "ollama.com", "").keys(&["OLLAMA_API_KEY"]),
    Provider::at("baseten", "inference.baseten.co", "/v1").keys(&["BASETEN_API_KEY"]),
    Provider::at("cerebras", "api.cerebras.ai", "").keys(&["CEREBRAS_API_KEY"]),
    Provider::at("cloudflare", "gateway.ai.cloudflare.com", "").also(&["api.cloudflare.com"]),
    Provider::at("crusoe", "api.inference.crusoecloud.com", "/v1").keys(&["CRUSOE_API_KEY"]),
    Provider::across("dashscope", &["dashscope*.aliyuncs.com"]).keys(&["DASHSCOPE_API_KEY"]),
    Provider::at("deepgram", "api.deepgram.com", "").keys(&["DEEPGRAM_API_KEY"]),
    Provider::at("fireworks", "api.fireworks.ai", "/inference/v1").keys(&["FIREWORKS_API_KEY"]),
    Provider::across("heroku", &["*.inference.heroku.com"]).keys(&["HEROKU_INFERENCE_KEY"]),
    Provider::at("huggingface", "router.huggingface.co", "/v1").keys(&["HF_TOKEN"]),
    Provider::at("moonshot", "api.moonshot.ai", "/v1").keys(&["MOONSHOT_API_KEY"]),
    Provider::at("perplexity", "api.perplexity.ai", "").keys(&["PERPLEXITY_API_KEY"]),
    Provider::at("pollinations", "gen.pollinations.ai", "").also(&["text.pollinations.ai"]),
    Provider::at("portkey", "api.portkey.ai", "/v1").keys(&["PORTKEY_API_KEY"]),
    Provider::at("replicate", "api.replicate.com", "").also(&["*.replicate.net"]).keys(&["REPLICATE_API_TOKEN"]),
    Provider::at("vercel", "ai-gateway.vercel.sh", "/v1").keys(&["AI_GATEWAY_API_KEY"]),
    Provider::at("voyage", "api.voyageai.com", "/v1").keys(&["VOYAGE_API_KEY"]),
    Provider::across("watsonx", &["*.ml.cloud.ibm.com"]).keys(&["WATSONX_APIKEY", "WATSONX_API_KEY"]),
    Provider::at("writer", "api.writer.com", "").keys(&["WRITER_API_KEY"]),
    Provider::at("xiaomi", "api.xiaomimimo.com", "/v1").keys(&["XIAOMI_MIMO_API_KEY"]),
    Provider::at("zai", "api.z.ai", "/api/paas/v4").keys(&["ZAI_API_KEY"]),
];

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.name == name)
}

pub fn of_host(host: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.serves(host))
}

pub fn names() -> String {
    PROVIDERS.iter().map(|provider| provider.name).collect::<Vec<_>>().join(", ")
}

/// Whether a route's first segment is a host. A bare word is more likely a typo, or a path that lacks its provider.
pub fn is_host(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
    let dotted = name.contains(['.', ':']) && !name.starts_with(['.', ':']);
    plain && (dotted || name == "localhost") && name.parse::<http::uri::Authority>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_regional_hosts_that_sdks_choose_belong_to_their_provider() {
        let hosts = ["eu.api.openai.com", "api.eu.mistral.ai", "aws-external-anthropic.us-east-1.api.aws"];
        assert_eq!(hosts.map(|host| of_host(host).unwrap().name), ["openai", "mistral", "anthropic"]);
    }

    #[test]
    fn ollamas_variable_is_read_as_its_sdk_reads_it() {
        for (value, url) in [
            ("gpu.test", "http://gpu.test:11434"),
            ("gpu.test/llm", "http://gpu.test:11434/llm"),
            (":5678", "http://127.0.0.1:5678"),
            ("[::1]", "http://[::1]:11434"),
            ("[::1]:5678/llm", "http://[::1]:5678/llm"),
            ("https://gpu.test", "https://gpu.test"),
        ] {
            assert_eq!(named("ollama").unwrap().spell_out(value), url);
        }
    }
}

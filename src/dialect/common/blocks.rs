//! Content blocks that name their `type`, as OpenAI, Anthropic, Cohere and their compatible hosts all have.

use serde_json::Value;

use super::object::{Object, list};
use super::{media, parts};
use crate::dialect::Part;

/// These move from turn to turn, so the request's settings report them instead.
pub const CACHE_MARKERS: &[&str] = &["cache_control", "prompt_cache_breakpoint", "cachePoint"];

/// `content` is a string, a block or a list of them.
pub fn read(content: Value) -> Vec<Part> {
    let mut out = Vec::new();
    for block in list(content) {
        match block {
            Value::String(text) => out.extend(parts::text(Some(text))),
            block => read_block(block.into(), &mut out),
        }
    }
    out
}

/// The text of `content` as reasoning, and anything else in it as it is.
pub fn read_as_reasoning(content: Value) -> Vec<Part> {
    let as_reasoning = |part| if let Part::Text { text } = part { Part::Reasoning { text } } else { part };
    read(content).into_iter().map(as_reasoning).collect()
}

fn read_block(mut block: Object, out: &mut Vec<Part>) {
    block.discard(CACHE_MARKERS);
    let Some(kind) = block.string("type") else { return out.extend(block.leftover()) };
    match kind.as_str() {
        "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" => {
            out.extend(parts::text(block.string("text")));
            out.extend(block.objects("citations").chain(block.objects("annotations")).map(parts::citation));
            block.discard(&["logprobs", "parsed", "parsed_output"]);
        }
        "refusal" => out.extend(parts::refusal(block.string("refusal"))),
        "thinking" => {
            out.extend(read_as_reasoning(block.take("thinking")));
            block.discard(&["signature", "closed"]);
        }
        "redacted_thinking" => return out.push(redacted_reasoning()),
        "tool_use" | "server_tool_use" | "mcp_tool_use" => {
            out.push(parts::call(block.string("id"), block.string("name"), block.take("input"), kind != "tool_use"));
            out.extend(parts::data_fields(&mut block, &["server_name"]));
            block.discard(&["caller"]);
        }
        "tool_result" => {
            let (content, is_error) = (read(block.take("content")), block.take("is_error") == true);
            out.push(parts::result(block.string("tool_use_id"), None, content, is_error));
        }
        _ if kind.ends_with("_tool_result") => {
            let failed = block.get("content")["type"].as_str().is_some_and(|kind| kind.ends_with("_error"));
            let is_error = block.take("is_error") == true || failed;
            let content = block.list("content").into_iter().flat_map(server_result).collect();
            out.push(parts::result(block.string("tool_use_id"), None, content, is_error));
            block.discard(&["caller"]);
        }
        "document" if block.has("document") => return out.push(parts::data("document", block.take("document"))),
        "image" | "image_url" | "input_image" | "computer_screenshot" => read_media("image", &kind, &mut block, out),
        "audio" | "audio_url" | "input_audio" => read_media("audio", &kind, &mut block, out),
        "video" | "video_url" => read_media("video", &kind, &mut block, out),
        "document" | "document_url" | "file" | "input_file" | "container_upload" => {
            read_media("file", &kind, &mut block, out);
        }
        "search_result" | "tool_reference" | "compaction" => {
            block.discard(&["encrypted_content"]);
            return out.push(parts::data(&kind, block.into_value()));
        }
        _ => {
            block.0.insert("type".to_owned(), kind.into());
            return out.push(parts::unknown(block.into_value()));
        }
    }
    out.extend(block.leftover());
}

pub fn redacted_reasoning() -> Part {
    Part::Reasoning { text: "(redacted)".to_owned() }
}

fn read_media(word: &str, kind: &str, block: &mut Object, out: &mut Vec<Part>) {
    block.flatten(kind);
    block.flatten("source");
    match block.string("type").as_deref() {
        Some("text") => {
            block.discard(&["media_type"]);
            out.push(parts::data("document", block.take("data")));
        }
        Some("content") => out.extend(read(block.take("content"))),
        _ => out.push(media::take(word, block)),
    }
    if block.get("detail") == "auto" {
        block.discard(&["detail"]);
    }
    out.extend(parts::data_fields(block, &["filename", "title", "context", "citations", "detail", "resolution"]));
}

/// One block of what a tool that the provider ran gave back.
fn server_result(block: Value) -> Vec<Part> {
    match block["type"].as_str() {
        None | Some("text" | "image") => read(block),
        Some("web_search_result") => vec![parts::citation(block.into())],
        Some("web_fetch_result") => {
            let mut fetched = Object::from(block);
            let page = read(fetched.take("content"));
            std::iter::once(parts::citation(fetched)).chain(page).collect()
        }
        Some(_) => {
            let mut result = Object::from(block);
            let kind = result.string("type").unwrap_or_default();
            result.0.retain(|name, value| !name.starts_with("encrypted_") && !value.is_null());
            vec![parts::data(&kind, result.into_value())]
        }
    }
}

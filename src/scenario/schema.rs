//! The JSON Schema of a scenario file, for editors. It is made from the format's types, then loosened by the same
//! rules that the reader follows.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{Transform, transform_subschemas};
use serde_json::{Value, json};

use super::format::Scenario;
use super::reader::SHORT_FORMS;

pub fn schema() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Scenario>();
    transform_subschemas(&mut Loosen, &mut schema);
    schema.insert("required".into(), json!(["run"]));
    let definitions = schema.get_mut("definitions").and_then(Value::as_object_mut);
    for (name, definition) in definitions.into_iter().flatten() {
        if let Some((_, key)) = SHORT_FORMS.iter().find(|(short, _)| name.starts_with(short)) {
            let short = json!({ "allOf": [definition["properties"][key], { "not": { "type": "object" } }] });
            *definition = json!({ "anyOf": [definition.take(), short] });
        }
    }
    schema.to_value()
}

struct Loosen;

impl Transform for Loosen {
    fn transform(&mut self, schema: &mut Schema) {
        transform_subschemas(self, schema);
        schema.remove("default");
        schema.remove("format");
        let types = schema.get("type").cloned().unwrap_or_default();
        let is = |name: &str| types == name || types.as_array().is_some_and(|types| types.contains(&name.into()));
        if is("string") {
            schema.insert("type".into(), json!(["string", "number", "boolean"]));
        } else if is("array") {
            schema.remove("type");
            let item = schema.remove("items").unwrap_or(Value::Bool(true));
            schema.insert("anyOf".into(), json!([{ "type": "array", "items": item }, item]));
        }
    }
}

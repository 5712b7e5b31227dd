//! A JSON object that a reader takes apart. Whatever it does not take is left over, so nothing is dropped unseen.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::dialect::Part;

#[derive(Debug, Clone, Default)]
pub struct Object(pub Map<String, Value>);

/// Clients write "nothing" in all of these ways.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// An array's items. Many fields take one item in place of a list.
pub fn list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

/// A borrowed array's items, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl From<Value> for Object {
    /// Something that is no object becomes the field `value`, where it stays as a leftover.
    fn from(value: Value) -> Self {
        match value {
            Value::Object(fields) => Self(fields),
            Value::Null => Self::default(),
            other => Self(Map::from_iter([("value".to_owned(), other)])),
        }
    }
}

impl Object {
    pub fn get(&self, field: &str) -> &Value {
        self.0.get(field).unwrap_or(&Value::Null)
    }

    pub fn has(&self, field: &str) -> bool {
        !self.get(field).is_null()
    }

    pub fn take(&mut self, field: &str) -> Value {
        self.0.shift_remove(field).unwrap_or_default()
    }

    /// A field of another type stays.
    pub fn string(&mut self, field: &str) -> Option<String> {
        self.get(field).is_string().then(|| self.take(field)).and_then(|value| match value {
            Value::String(text) => Some(text),
            _ => None,
        })
    }

    /// The first of these fields that holds some text.
    pub fn any_string(&mut self, fields: &[&str]) -> Option<String> {
        fields.iter().find_map(|field| self.string(field).filter(|text| !text.is_empty()))
    }

    pub fn list(&mut self, field: &str) -> Vec<Value> {
        list(self.take(field))
    }

    pub fn objects(&mut self, field: &str) -> impl Iterator<Item = Self> + use<> {
        self.list(field).into_iter().map(Self::from)
    }

    pub fn object(&mut self, field: &str) -> Self {
        self.take(field).into()
    }

    /// Moves the fields of a nested object up into this one. Where a name is taken, the field goes by its path.
    pub fn flatten(&mut self, field: &str) {
        if self.get(field).is_object() {
            for (name, value) in self.object(field).0 {
                let known = self.get(&name);
                if known.is_null() || is_blank(known) && !is_blank(&value) {
                    self.0.insert(name, value);
                } else if !is_blank(&value) && *known != value {
                    self.0.insert(format!("{field}.{name}"), value);
                }
            }
        }
    }

    pub fn discard(&mut self, fields: &[&str]) {
        self.0.retain(|name, _| !fields.contains(&name.as_str()));
    }

    pub fn into_value(self) -> Value {
        Value::Object(self.0)
    }

    /// An empty object or list can switch something on, so only nulls go.
    pub fn into_settings(self) -> BTreeMap<String, Value> {
        self.0.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn leftover(mut self) -> Option<Part> {
        self.0.retain(|_, value| !is_blank(value));
        (!self.0.is_empty()).then(|| super::parts::unknown(self.into_value()))
    }
}

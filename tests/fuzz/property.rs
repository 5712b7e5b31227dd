//! Fuzzes the property of `dubtape::properties` that `$PROPERTY` names.

#![no_main]

use std::sync::LazyLock;

use dubtape::properties::{ALL, Property};

static PROPERTY: LazyLock<Property> = LazyLock::new(|| {
    let wanted = std::env::var("PROPERTY").unwrap_or_default();
    ALL.iter().find(|(name, _)| *name == wanted).expect("PROPERTY names a folder of tests/fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| PROPERTY(data));

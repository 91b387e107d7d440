//! Values in users' files that are checked as they are read.

pub mod expression;
mod filters;
mod glob;
mod number;
mod pattern;
pub mod template;

pub use glob::{Glob, any_match};
pub use number::{Seconds, Share};
pub use pattern::Pattern;

/// Serde and JSON Schema support for a type that is written as a string and checked on reading.
macro_rules! checked_string {
    ($type:ty $(, $param:ident: $bound:path)?) => {
        impl$(<$param: $bound>)? serde::Serialize for $type {
            fn serialize<Z: serde::Serializer>(&self, out: Z) -> Result<Z::Ok, Z::Error> {
                out.serialize_str(self.as_str())
            }
        }
        impl<'de $(, $param: $bound)?> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
        impl$(<$param: $bound>)? schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                "string".into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string"})
            }
        }
    };
}
pub(crate) use checked_string;

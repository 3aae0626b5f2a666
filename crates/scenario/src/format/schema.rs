//! The JSON Schema of a scenario file, put together from the types that read one.

use std::borrow::Cow;

use cuexit_calls::fault::Fault;
use cuexit_check::Rule;
use cuexit_runtime::tensor_map::{DataType, Swizzle};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::keys::{FileKeys, VariantKeys};
use super::{Action, Block, Choice, Create, Parsed, SignalName, Thing, Wanted};

pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let variant = generator.subschema_for::<VariantKeys>();
    let mut file = generator.into_root_schema_for::<FileKeys>().to_value();
    (file["title"], file["additionalProperties"]) = ("cuexit scenario".into(), variant.into());
    file
}

macro_rules! written_as_text {
    ($($parsed:ty => $schema:tt)*) => {$(
        impl JsonSchema for Parsed<$parsed> {
            fn schema_name() -> Cow<'static, str> {
                stringify!($parsed).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

written_as_text! {
    Rule => { "enum": Rule::IDS }
    Fault => { "type": "string", "pattern": "@" }
    Wanted => { "type": "string", "pattern": "^(>= *)?[0-9]+\\.[0-9]+$" }
    SignalName => { "type": "string", "examples": SignalName::USUAL }
    Choice<DataType> => { "enum": Vec::from_iter(DataType::ALL.iter().map(|it| it.name())) }
    Choice<Swizzle> => { "enum": Vec::from_iter(Swizzle::ALL.iter().map(|it| it.name())) }
}

/// A list of steps.
pub struct Steps;

impl JsonSchema for Steps {
    fn schema_name() -> Cow<'static, str> {
        "Steps".into()
    }

    /// Undoes what the loader does to a step before serde sees it.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = |schema: Schema| {
            schema.get("oneOf").and_then(Value::as_array).cloned().unwrap_or_default()
        };
        let create = Create::json_schema(generator).to_value();
        let with_create = |mut form: Value| {
            for key in Create::KEYS {
                form["properties"][key] = create["properties"][key].clone();
            }
            form["required"].as_array_mut().into_iter().for_each(|keys| keys.push("name".into()));
            form
        };
        let mut all: Vec<_> =
            forms(Thing::json_schema(generator)).into_iter().map(with_create).collect();
        for form in
            [forms(Action::json_schema(generator)), forms(Block::json_schema(generator))].concat()
        {
            let (verb, form) = with_verb_as_key(form);
            all.push(if Block::OWNED.contains(&verb.as_str()) { with_create(form) } else { form });
        }
        json_schema!({ "type": "array", "items": { "anyOf": all } })
    }
}

fn with_verb_as_key(mut form: Value) -> (String, Value) {
    let verb = form["properties"]["verb"]["const"].as_str().unwrap_or_default().to_owned();
    form["properties"][&verb] = form["properties"]["it"].clone();
    form["properties"][&verb]["description"] = json!(form["description"].as_str().unwrap_or(&verb));
    let is_own = |key: &str| key != "verb" && key != "it";
    form["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| is_own(key)));
    if let Some(required) = form["required"].as_array_mut() {
        required.retain(|key| key.as_str().is_some_and(is_own));
        required.push(verb.clone().into());
    }
    (verb, form)
}

//! Turns the OpenAPI document into the constants of `src/operations.rs`, so that starting parses nothing.
//!
//! No schema fails the build: a field of a shape that is not known here takes JSON.

use std::{env, error::Error, fs, path::Path};

use serde_json::Value;

const DOCUMENT: &str = "../server/api/openapi.json";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={DOCUMENT}");
    let document: Value = serde_json::from_slice(&fs::read(DOCUMENT)?)?;
    let api = Api(&document["components"]["schemas"]);
    let operations = members(&document["paths"])
        .flat_map(|(route, methods)| members(methods).map(move |(method, about)| (method, route, about)))
        .map(|(method, route, about)| api.operation(&method.to_uppercase(), route, about));
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("operations.rs"), slice(operations))?)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn slice(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(",\n"))
}

fn strings<'a>(items: impl Iterator<Item = &'a str>) -> String {
    slice(items.map(|item| format!("{item:?}")))
}

/// The one alternative that is not null, if the schema is no more than that.
fn unless_null(schema: &Value) -> &Value {
    let alternatives = items(&schema["oneOf"]).chain(items(&schema["anyOf"]));
    match alternatives.filter(|one| one["type"] != "null").collect::<Vec<_>>()[..] {
        [only] => only,
        _ => schema,
    }
}

fn name(schema: &Value) -> &str {
    text(&unless_null(schema)["$ref"]).rsplit('/').next().unwrap_or_default()
}

struct Api<'a>(&'a Value);

impl<'a> Api<'a> {
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        match name(schema) {
            "" => unless_null(schema),
            name => &self.0[name],
        }
    }

    /// Each with whether it is required.
    fn properties(&self, schema: &'a Value) -> Vec<(&'a str, &'a Value, bool)> {
        let schema = self.resolve(schema);
        let required = |name: &String| items(&schema["required"]).any(|listed| listed == name);
        let own = members(&schema["properties"]).map(|(name, value)| (name.as_str(), value, required(name)));
        items(&schema["allOf"]).flat_map(|part| self.properties(part)).chain(own).collect()
    }

    fn fields(&self, schema: &'a Value) -> String {
        let properties = self.properties(schema).into_iter();
        slice(properties.map(|(name, schema, required)| self.field(name, schema, schema, required)))
    }

    fn field(&self, name: &str, described: &Value, schema: &'a Value, required: bool) -> String {
        // A named type describes itself to those who program against it, which is too much for a flag.
        let help = described["description"].as_str().unwrap_or(text(&unless_null(schema)["description"]));
        let (help, kind) = (help.replace('\n', " "), self.kind(schema));
        format!("Field {{ name: {name:?}, help: {help:?}, required: {required}, kind: {kind} }}")
    }

    fn kind(&self, reference: &'a Value) -> String {
        let schema = self.resolve(reference);
        let mut types = items(&schema["type"]).chain([&schema["type"]]).map(text);
        match types.find(|name| *name != "null").unwrap_or_default() {
            "string" if schema["format"] == "password" => "Kind::Secret".to_owned(),
            "string" if name(reference) == "Script" => "Kind::Script".to_owned(),
            "string" if schema["enum"].is_array() => {
                format!("Kind::Choice({})", strings(items(&schema["enum"]).filter_map(Value::as_str)))
            }
            "string" => format!("Kind::Text({:?})", name(reference)),
            "integer" => "Kind::Integer".to_owned(),
            "boolean" => "Kind::Switch".to_owned(),
            "array" => format!("Kind::List(&{})", self.kind(&schema["items"])),
            "object" if schema["additionalProperties"].is_object() => "Kind::Map".to_owned(),
            "object" if schema["properties"].is_object() => format!("Kind::Record({})", self.fields(schema)),
            _ => "Kind::Json".to_owned(),
        }
    }

    fn is_secret(&self, schema: &'a Value) -> bool {
        let schema = self.resolve(schema);
        schema["format"] == "password" || (schema["items"].is_object() && self.is_secret(&schema["items"]))
    }

    fn answer(&self, responses: &'a Value) -> String {
        let successes = members(responses).filter(|(status, _)| status.starts_with('2'));
        let Some((media, content)) = successes.flat_map(|(_, answer)| members(&answer["content"])).next()
        else {
            return "Answer::Nothing".to_owned();
        };
        if media != "application/json" {
            return format!("Answer::File({media:?})");
        }
        let (variant, name, schema) = match name(&content["schema"]).strip_prefix("Page_") {
            Some(name) => ("Page", name, &self.resolve(&content["schema"])["properties"]["items"]["items"]),
            None => ("One", name(&content["schema"]), &content["schema"]),
        };
        let properties = self.properties(schema);
        let fields = strings(properties.iter().map(|field| field.0));
        let secrets = strings(properties.iter().filter(|field| self.is_secret(field.1)).map(|field| field.0));
        format!("Answer::{variant}(Resource {{ name: {name:?}, fields: {fields}, secrets: {secrets} }})")
    }

    fn operation(&self, method: &str, route: &str, about: &'a Value) -> String {
        let parameters = || items(&about["parameters"]);
        let query = parameters()
            .filter(|one| one["in"] == "query" && one["name"] != "limit" && one["name"] != "cursor")
            .map(|one| self.field(text(&one["name"]), one, &one["schema"], one["required"] == true));
        let content = &about["requestBody"]["content"];
        let body = match members(content).next() {
            None => "Body::Nothing".to_owned(),
            // A document in someone else's format has no fields here, and is sent as a file.
            Some((media, json)) if media == "application/json" && json["schema"]["type"] != "object" => {
                format!("Body::Json({})", self.fields(&json["schema"]))
            }
            Some((media, _)) => format!("Body::File({media:?})"),
        };
        let is_empty = |scheme: &Value| members(scheme).next().is_none();
        format!(
            "Operation {{ method: {method:?}, route: {route:?}, summary: {:?}, description: {:?}, open: {}, \
             guarded: {}, query: {}, body: {body}, answer: {} }}",
            text(&about["summary"]).replace('\n', " "),
            text(&about["description"]),
            about["security"].as_array().is_some_and(|all| all.is_empty() || all.iter().any(is_empty)),
            parameters().any(|one| one["name"] == "If-Match"),
            slice(query),
            self.answer(&about["responses"]),
        )
    }
}

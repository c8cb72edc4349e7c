//! A form, in either of its encodings, as a JSON object.

use std::{collections::BTreeMap, convert::Infallible};

use futures::{FutureExt, stream};
use multer::Multipart;
use serde_json::{Value, json};

/// `curl -d` calls any text a form.
pub(super) fn looks_urlencoded(body: &[u8]) -> bool {
    body.iter().all(u8::is_ascii_graphic)
        && body.split(|&byte| byte == b'&').all(|pair| pair.is_empty() || pair.contains(&b'='))
}

pub(super) fn urlencoded(body: &[u8]) -> Value {
    object(form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.into())))
}

/// A file is only described. Its bytes stay in the original.
pub(super) fn multipart(body: &[u8], content_type: &str) -> Result<Value, String> {
    let read = async {
        let whole = stream::iter([Ok::<_, Infallible>(body.to_vec())]);
        let mut form = Multipart::new(whole, multer::parse_boundary(content_type)?);
        let mut fields = Vec::new();
        while let Some(field) = form.next_field().await? {
            let name = field.name().unwrap_or_default().to_owned();
            let value = match field.file_name().map(str::to_owned) {
                Some(file) => json!({"file": file, "bytes": field.bytes().await?.len()}),
                None => field.text().await?.into(),
            };
            fields.push((name, value));
        }
        Ok(object(fields))
    };
    // All of the body is there, so it waits only for what will never come.
    let read = read.now_or_never().unwrap_or(Err(multer::Error::IncompleteStream));
    read.map_err(|error| format!("the body is not the form that it is said to be: {error}"))
}

/// A name that comes again has a list of values.
fn object(fields: impl IntoIterator<Item = (String, Value)>) -> Value {
    let mut by_name = BTreeMap::<String, Vec<Value>>::new();
    for (name, value) in fields {
        by_name.entry(name).or_default().push(value);
    }
    let value = |mut all: Vec<Value>| if all.len() == 1 { all.remove(0) } else { all.into() };
    by_name.into_iter().map(|(name, all)| (name, value(all))).collect()
}

//! Our values as PostgreSQL's, and back.

use std::error::Error;

use tokio_postgres::types::{IsNull, ToSql, Type, private::BytesMut, to_sql_checked};

use crate::backend::sql::Value;

impl Value<'_> {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Null | Self::Int(_) => size_of::<i64>(),
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(Self::bytes).sum(),
        }
    }

    pub(super) fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(text.as_ref().into()),
            Self::Blob(bytes) => Value::Blob(bytes.as_ref().into()),
            other => other.clone(),
        }
    }

    pub(super) fn to_static(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(*number),
            Self::Text(text) => Value::Text(text.to_string().into()),
            Self::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
            Self::List(items) => Value::List(items.iter().map(Self::to_static).collect()),
        }
    }
}

pub(super) fn owned(
    row: &tokio_postgres::Row,
    column: usize,
) -> Result<Value<'static>, tokio_postgres::Error> {
    let value = match *row.columns()[column].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(column)?.map(Value::Int),
        Type::BYTEA => {
            row.try_get::<_, Option<Vec<u8>>>(column)?.map(|bytes| Value::Blob(bytes.into()))
        }
        _ => row.try_get::<_, Option<String>>(column)?.map(|text| Value::Text(text.into())),
    };
    Ok(value.unwrap_or(Value::Null))
}

impl ToSql for Value<'_> {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self {
            Value::Null => Ok(IsNull::Yes),
            Value::Int(number) => number.to_sql_checked(wanted, out),
            Value::Text(text) => text.to_sql_checked(wanted, out),
            Value::Blob(bytes) => bytes.to_sql_checked(wanted, out),
            Value::List(items) => items.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

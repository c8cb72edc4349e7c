//! Transactions, and the values that pass between them and either database.

use std::{borrow::Cow, time::Duration};

use jiff::Timestamp;
use tidings_core::time;

use crate::{Fence, Result, StoreError, backend::Connection};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
    List(Vec<Value<'a>>),
}

/// Lists the parameters of a statement, or the columns of a row to insert.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::backend::sql::ToValue::to_value(&$value)),*] };
}
pub(crate) use values;

pub(crate) trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

pub(crate) trait FromValue: Sized {
    fn from_value(value: Value<'static>) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                Value::Int(i64::try_from(*self).unwrap_or(i64::MAX))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value<'static>) -> Option<Self> {
                let Value::Int(number) = value else { return None };
                number.try_into().ok()
            }
        }
    )*};
}
integers!(i64, u64, u32, usize);

impl ToValue for bool {
    fn to_value(&self) -> Value<'_> {
        Value::Int(i64::from(*self))
    }
}

impl FromValue for bool {
    fn from_value(value: Value<'static>) -> Option<Self> {
        i64::from_value(value).map(|number| number != 0)
    }
}

/// Times are stored as microseconds since 1970.
impl ToValue for Timestamp {
    fn to_value(&self) -> Value<'_> {
        Value::Int(self.as_microsecond())
    }
}

impl FromValue for Timestamp {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::from_microsecond(i64::from_value(value)?).ok()
    }
}

impl ToValue for Duration {
    fn to_value(&self) -> Value<'_> {
        Value::Int(self.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

impl FromValue for Duration {
    fn from_value(value: Value<'static>) -> Option<Self> {
        u64::from_value(value).map(Self::from_micros)
    }
}

/// PostgreSQL's text cannot hold NUL, so on both databases it becomes U+FFFD.
impl ToValue for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(if memchr::memchr(0, self.as_bytes()).is_some() {
            self.replace('\0', "\u{FFFD}").into()
        } else {
            self.into()
        })
    }
}

impl ToValue for String {
    fn to_value(&self) -> Value<'_> {
        self.as_str().to_value()
    }
}

impl FromValue for String {
    fn from_value(value: Value<'static>) -> Option<Self> {
        let Value::Text(text) = value else { return None };
        Some(text.into_owned())
    }
}

impl ToValue for Vec<u8> {
    fn to_value(&self) -> Value<'_> {
        Value::Blob(self.into())
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        let Value::Blob(bytes) = value else { return None };
        Some(bytes.into_owned())
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

/// The parameter of `= ANY($n)`.
pub(crate) struct AnyOf<'a, T>(pub(crate) &'a [T]);

impl<T: ToValue> ToValue for AnyOf<'_, T> {
    fn to_value(&self) -> Value<'_> {
        Value::List(self.0.iter().map(T::to_value).collect())
    }
}

/// The columns of one result, taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Value<'static>>);

impl Row {
    pub(crate) fn new(columns: Vec<Value<'static>>) -> Self {
        Self(columns.into_iter())
    }

    pub(crate) fn into_values(self) -> Vec<Value<'static>> {
        self.0.collect()
    }

    pub(crate) fn take<T: FromValue>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_value).ok_or_else(|| {
            StoreError::Failed(format!("a column does not hold a {}", std::any::type_name::<T>()))
        })
    }
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

macro_rules! tuples {
    ($(($($part:ident),+))*) => {$(
        impl<$($part: FromRow),+> FromRow for ($($part,)+) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($($part::from_row(row)?,)+))
            }
        }
    )*};
}
tuples!((A, B)(A, B, C)(A, B, C, D));

/// Reads a struct from the columns that are named like its fields, and lists those as `COLUMNS`.
/// Fields after a `;` have no column, and start with their defaults.
macro_rules! columns {
    ($type:ty: $first:ident $(, $field:ident)* $(; $($other:ident),*)?) => {
        impl $type {
            pub(crate) const COLUMNS: &'static str = concat!(stringify!($first) $(, ", ", stringify!($field))*);
        }

        impl $crate::backend::sql::FromRow for $type {
            fn from_row(row: &mut $crate::backend::sql::Row) -> $crate::Result<Self> {
                Ok(Self { $first: row.take()? $(, $field: row.take()?)* $($(, $other: Default::default())*)? })
            }
        }
    };
}
pub(crate) use columns;

/// An open transaction.
pub(crate) struct Tx<'a> {
    pub(crate) db: &'a mut dyn Connection,
    /// When it began. On PostgreSQL this is the database's clock, so that nodes need not agree.
    pub(crate) now: Timestamp,
    pub(crate) veil: Option<std::sync::Arc<crate::Veil>>,
    announced: bool,
}

impl<'a> Tx<'a> {
    pub(crate) fn new(db: &'a mut dyn Connection, now: Timestamp) -> Self {
        Self { db, now, veil: None, announced: false }
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        self.db.execute(sql, params)
    }

    pub(crate) fn post(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.db.post(sql, params)
    }

    pub(crate) fn all<T: FromRow>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.db.query(sql, params)?.iter_mut().map(T::from_row).collect()
    }

    pub(crate) fn first<T: FromRow>(&mut self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        self.db.query(sql, params)?.first_mut().map(T::from_row).transpose()
    }

    /// The row of a statement that always gives one.
    pub(crate) fn one<T: FromRow>(&mut self, sql: &str, params: &[Value]) -> Result<T> {
        self.first(sql, params)?.ok_or_else(|| StoreError::Failed(format!("no row from: {sql}")))
    }

    pub(crate) fn counter(&mut self, name: &str) -> Result<i64> {
        self.one("SELECT value FROM counters WHERE name = $1", &values![name])
    }

    /// A counter that holds a time.
    pub(crate) fn time(&mut self, name: &str) -> Result<Timestamp> {
        self.one("SELECT value FROM counters WHERE name = $1", &values![name])
    }

    pub(crate) fn set_counter(&mut self, name: &str, value: impl ToValue) -> Result<()> {
        self.post("UPDATE counters SET value = $2 WHERE name = $1", &values![name, value])
    }

    pub(crate) fn set_to_now(&mut self, name: &str) -> Result<()> {
        self.set_counter(name, self.now)
    }

    /// Nothing is ever put off for longer than a day, so what is due after this was timed by a clock
    /// that has since been set back.
    pub(crate) fn horizon(&self) -> Timestamp {
        time::after(self.now, Duration::from_hours(25))
    }

    /// Takes `count` numbers from a counter, and returns the first.
    pub(crate) fn take_numbers(&mut self, name: &str, count: usize) -> Result<i64> {
        let sql = "UPDATE counters SET value = value + $2 WHERE name = $1 RETURNING value - $2 + 1";
        self.one(sql, &values![name, count])
    }

    /// Fails unless the lock behind `fence` is still held.
    pub(crate) fn check(&mut self, fence: &Fence) -> Result<()> {
        if self.db.holds(fence, self.now)? {
            return Ok(());
        }
        Err(StoreError::Superseded(format!("this node lost its hold on {}", fence.name)))
    }

    /// Wakes, after the commit, whoever watches the source.
    pub(crate) fn announce(&mut self, source: &str) -> Result<()> {
        self.post("UPDATE sources SET version = version + 1 WHERE name = $1", &values![source])?;
        self.announced = true;
        self.db.stir()
    }

    pub(crate) fn announced(&self) -> bool {
        self.announced
    }
}

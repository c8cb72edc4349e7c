//! Values that are found by their type, so that only those who know a type depend on it.

use std::{any::Any, sync::Arc};

/// At most one value of each type, which is usually a `dyn Trait`.
#[derive(Clone, Default)]
pub struct Extras(Vec<Arc<dyn Any + Send + Sync>>);

impl Extras {
    pub fn of<T: ?Sized + Send + Sync + 'static>(value: Arc<T>) -> Self {
        Self(vec![Arc::new(value)])
    }

    /// Replaces any other of its type.
    pub fn put<T: ?Sized + Send + Sync + 'static>(&mut self, value: Arc<T>) {
        self.0.retain(|held| !held.is::<Arc<T>>());
        self.0.push(Arc::new(value));
    }

    pub fn get<T: ?Sized + 'static>(&self) -> Option<&Arc<T>> {
        self.0.iter().find_map(|held| held.downcast_ref())
    }

    pub fn has<T: ?Sized + 'static>(&self) -> bool {
        self.get::<T>().is_some()
    }
}

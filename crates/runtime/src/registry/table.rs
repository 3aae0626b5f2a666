//! Values by name, observed and not owned.

use std::collections::HashMap;

use crate::sync::{Arc, Mutex, Weak, lock};

pub struct Table<V>(Mutex<HashMap<String, Weak<V>>>);

impl<V> Default for Table<V> {
    fn default() -> Self {
        Table(Mutex::default())
    }
}

impl<V> Table<V> {
    pub fn get(&self, name: &str) -> Option<Arc<V>> {
        lock(&self.0).get(name)?.upgrade()
    }

    pub fn get_or_make<E>(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<V, E>,
    ) -> Result<Arc<V>, E> {
        // Held throughout, so that all who find the last value gone get the same new one.
        let mut entries = lock(&self.0);
        if let Some(value) = entries.get(name).and_then(Weak::upgrade) {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| entry.strong_count() > 0);
        }
        entries.insert(name.into(), Arc::downgrade(&value));
        Ok(value)
    }
}

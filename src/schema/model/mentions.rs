//! Which functions have which words in their bodies. No body is read until someone asks.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Id, Model, Object};

#[derive(Debug, Clone, Default)]
pub(super) struct Mentions {
    /// The functions that were made or changed since the last question.
    unread: BTreeSet<Id>,
    /// By the hash of a word. Entries for old bodies stay.
    functions: FxHashMap<u64, Vec<Id>>,
}

impl Mentions {
    pub fn of(functions: impl Iterator<Item = Id>) -> Self {
        Self { unread: functions.collect(), ..Self::default() }
    }

    /// Call this for every object that is stored.
    pub fn note(&mut self, id: Id, object: &Object) {
        self.unread.extend(object.routine().map(|_| id));
    }
}

impl Model {
    /// Every function or procedure whose body may hold a name, in any case, and possibly a few others.
    pub fn routines_mentioning(&self, name: &str) -> Vec<Id> {
        let mut mentions = self.mentions.borrow_mut();
        for id in std::mem::take(&mut mentions.unread) {
            let Some(routine) = self[id].routine() else { continue };
            for word in words(&routine.body.to_ascii_lowercase()) {
                let functions = mentions.functions.entry(word).or_default();
                functions.extend((functions.last() != Some(&id)).then_some(id));
            }
        }
        let found = words(&name.to_ascii_lowercase()).next().and_then(|word| mentions.functions.get(&word));
        found.into_iter().flatten().copied().filter(|&id| !self[id].dropped && self[id].routine().is_some()).collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = u64> {
    let words = text.as_bytes().split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter(|word| !word.is_empty()).map(|word| FxBuildHasher.hash_one(word))
}

//! Names of columns, classes and categories, matched as people mean them: `New  York` is
//! `new york.`, `1.0` is `1`, and an accent is the same whether or not it is a character of its own.

use std::collections::HashMap;
use unicode_normalization::UnicodeNormalization;

/// Distinct names, each with a code, in the order of their first appearance.
#[derive(Default)]
pub(super) struct Vocabulary {
    names: Vec<String>,
    /// By each spelling that was seen, so that most look-ups need no key.
    spellings: HashMap<String, u32>,
    keys: HashMap<String, u32>,
}

impl Vocabulary {
    /// Codes are positions in `names`.
    pub(super) fn of(names: &[String]) -> Self {
        let codes = || names.iter().zip(0..);
        Self {
            names: names.to_vec(),
            spellings: codes().map(|(name, code)| (name.clone(), code)).collect(),
            keys: codes().map(|(name, code)| (key(name), code)).collect(),
        }
    }

    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn find(&self, name: &str) -> Option<u32> {
        let by_key = |name: &str| self.keys.get(&key(name));
        let other_case = || by_key(&name.to_lowercase()).or_else(|| by_key(&name.to_uppercase()));
        self.spellings.get(name).or_else(|| by_key(name)).or_else(other_case).copied()
    }

    pub(super) fn add(&mut self, name: &str) -> u32 {
        if let Some(&code) = self.spellings.get(name) {
            return code;
        }
        let code = *self.keys.entry(key(name)).or_insert_with(|| {
            self.names.push(name.nfc().collect());
            self.names.len() as u32 - 1
        });
        self.spellings.insert(name.into(), code);
        code
    }

    /// The names in order, numbers by value, and the place in it of each code.
    pub(super) fn sorted(&self) -> (Vec<String>, Vec<u32>) {
        let mut order: Vec<usize> = (0..self.names.len()).collect();
        order.sort_by_cached_key(|&code| {
            let key = key(&self.names[code]);
            (key.parse::<i64>().map_err(drop), key)
        });
        let mut places = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&code, place)| places[code] = place);
        (order.iter().map(|&code| self.names[code].clone()).collect(), places)
    }
}

/// A single letter keeps its case, which in a set of letters is what tells classes apart.
fn key(name: &str) -> String {
    let name: String = name.nfkc().collect();
    let words: Vec<&str> = name.trim_end().trim_end_matches('.').split_whitespace().collect();
    match words[..] {
        [word] if word.chars().count() == 1 => word.into(),
        [word] if let Ok(whole) = word.trim_end_matches(".0").parse::<i64>() => whole.to_string(),
        _ => words.join(" ").to_lowercase(),
    }
}

/// The first few names, for a message.
pub(super) fn list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let quote = |name: &str| format!("{:?}", &name[..name.floor_char_boundary(60)]);
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| quote(name.as_ref())).collect();
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

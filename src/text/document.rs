//! A TOML file that states its version, and whose mistakes are reported by line.

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use super::{hint, normalised};

type Hint = fn(&str, std::ops::Range<usize>) -> Option<&'static str>;

/// What is wrong with a document, and where.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Mistake {
    /// From 1.
    pub line: usize,
    /// A message for the user.
    pub cause: String,
}

/// The text of a scene file or a camera list.
#[derive(Clone, Copy)]
pub struct Document<'a>(pub &'a str);

impl Document<'_> {
    /// All but the version, with every key [`normalised`].
    pub fn parse<T: DeserializeOwned>(self, version: i64) -> Result<T, Mistake> {
        let mut root =
            DeTable::parse(self.0).map_err(|error| self.explain(&error, hint::for_syntax))?;
        self.normalise_keys(root.get_mut())?;
        // Before the rest, since a later version may have keys that this one lacks.
        let missing = || self.mistake(0, format!("it must begin with version = {version}"));
        let stated = root.get_mut().remove("version").ok_or_else(missing)?;
        let number = stated.get_ref().as_integer();
        let cause = match number.map(|digits| i64::from_str_radix(digits.as_str(), digits.radix()))
        {
            None => format!("write version = {version}, without quotes or decimals"),
            Some(number) if number != Ok(version) => {
                format!("this release reads only version = {version}")
            }
            Some(_) => {
                let rest = T::deserialize(Deserializer::from(root));
                return rest.map_err(|error| self.explain(&error, hint::for_contents));
            }
        };
        Err(self.mistake(stated.span().start, cause))
    }

    /// A mistake at the byte `offset`.
    pub fn mistake(self, offset: usize, cause: impl ToString) -> Mistake {
        let line = 1 + self.0.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Mistake { line, cause: cause.to_string() }
    }

    /// An error from `read` gets the line of `value`.
    pub fn check<V, T, E: ToString>(
        self,
        value: &Spanned<V>,
        read: impl FnOnce(&V) -> Result<T, E>,
    ) -> Result<T, Mistake> {
        read(value.get_ref()).map_err(|cause| self.mistake(value.span().start, cause))
    }

    fn normalise_keys(self, table: &mut DeTable) -> Result<(), Mistake> {
        for (key, mut value) in std::mem::take(table) {
            self.normalise_keys_in(value.get_mut())?;
            let (name, span) = (normalised(key.get_ref()), key.span());
            let key = Spanned::new(span.clone(), name.clone().into());
            if let Some(other) = table.insert(key, value) {
                let later = span.start.max(other.span().start);
                return Err(self.mistake(later, format!("{name} is given twice, in two spellings")));
            }
        }
        Ok(())
    }

    fn normalise_keys_in(self, value: &mut DeValue) -> Result<(), Mistake> {
        match value {
            DeValue::Table(table) => self.normalise_keys(table),
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.normalise_keys_in(item.get_mut()))
            }
            _ => Ok(()),
        }
    }

    /// The error's `Display` is not used: it quotes the whole line, which may hold a password.
    fn explain(self, error: &toml::de::Error, hint: Hint) -> Mistake {
        let span = error.span().unwrap_or_default();
        let (offset, message) = (span.start, error.message());
        match hint(self.0, span) {
            Some(hint) => self.mistake(offset, format!("{message}: {hint}")),
            None => self.mistake(offset, message),
        }
    }
}

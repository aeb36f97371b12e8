//! A type for each kind of name, so that one cannot be passed for another. Each is cheap to clone.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident,)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(Arc<str>);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )+};
}

names! {
    ElectionName,
    /// Redlock's random value. It names one attempt, and the term that follows from that attempt.
    TermId,
    /// Names a period in which a server has kept its data (rule 1).
    Epoch,
    /// Names a server's process, whichever address leads to it.
    RunId,
    /// A site's name. It is empty for a candidate that has no site.
    Site,
    /// What a process calls itself. Two processes may have the same.
    Identity,
    /// Whom a transfer is from or to: a site, an identity, or one process's random name.
    Party,
}

pub(crate) fn unless_empty(name: &str) -> Option<String> {
    (!name.is_empty()).then(|| name.to_owned())
}

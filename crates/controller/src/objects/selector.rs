//! Reads a label selector as `kubectl --selector` takes it.

use kube::core::{Expression, Selector};

/// `None` unless all of it can be read.
pub fn parse(text: &str) -> Option<Selector> {
    let mut is_in_set = false;
    let ends_a_requirement = |character| {
        is_in_set = character == '(' || (is_in_set && character != ')');
        character == ',' && !is_in_set
    };
    text.split(ends_a_requirement).map(|text| requirement(text.trim())).collect()
}

fn requirement(text: &str) -> Option<Expression> {
    if let Some((head, set)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        let values = set.split(',').map(value).collect::<Option<_>>()?;
        return match head.trim_end().rsplit_once(char::is_whitespace)? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, wanted)) = text.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(wanted)?));
    }
    if let Some((name, wanted)) = text.split_once("==").or_else(|| text.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match text.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(text).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    text.splitn(2, '/').all(|part| !part.is_empty() && is_word(part)).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    is_word(text.trim()).then(|| text.trim().to_owned())
}

fn is_word(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_reads_what_kubectl_reads() {
        for (text, expected) in [
            ("topology.kubernetes.io/zone=a", Some("topology.kubernetes.io/zone=a")),
            (" a == 1 , b != 2\n", Some("a=1,b!=2")),
            ("a in (1, 2),b notin(3),c,!d", Some("a in (1,2),b notin (3),c,!d")),
            ("a=", Some("a=")),
            ("", None),
            ("a=1,", None),
            ("zone: a", None),
            ("a=1 b=2", None),
            ("a in 1", None),
            ("a in (1", None),
            ("a IN (1)", None),
            ("=1", None),
            ("a/b/c", None),
        ] {
            assert_eq!(super::parse(text).map(|it| it.to_string()).as_deref(), expected, "{text}");
        }
    }
}

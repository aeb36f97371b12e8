//! Reads the manual's pages, so that tests can hold them to the product.

use crate::project;

/// `page` starts at the top of the repository.
pub fn read(page: &str) -> String {
    std::fs::read_to_string(project::path(page)).unwrap()
}

/// Each fenced block's language and text.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let text = read(page);
    let fenced = text.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

/// Under `make docs`, it rewrites the page instead.
#[track_caller]
pub fn assert_generated(page: &str, expected: &str) {
    if std::env::var_os("REWRITE_DOCS").is_some() {
        std::fs::write(project::path(page), expected).unwrap();
    }
    assert!(read(page) == expected, "{page} differs from its source; run `make docs`");
}

//! Keeps a static build's name lookups inside the program.

use std::ffi::{c_char, c_int};

/// A static glibc still loads the modules that `/etc/nsswitch.conf` names, and crashes in one that
/// was built for another version, such as `myhostname` in someone else's image. These are built in.
///
/// Call it before any thread starts.
#[expect(unsafe_code, reason = "only this function of glibc's overrides that file")]
pub fn use_built_in_sources() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    if cfg!(target_feature = "crt-static") {
        for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: it only reads two C strings, which are static, and no lookup has begun.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}

//! `--api`: the routes by which an app on this machine takes locks and ticks, and resigns.

mod held;
mod local_only;
mod locks;
mod refusal;
mod request;
mod routes;
mod state;
mod ticks;

pub use routes::serve;
pub use state::Api;

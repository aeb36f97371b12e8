//! What the manual tells a newcomer to type. `chart::cluster` has the Kubernetes tutorial, and
//! `make lint` checks the links.

mod machines;
mod recipes;

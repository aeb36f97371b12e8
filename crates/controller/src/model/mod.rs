//! What the controller knows of Kubernetes objects and of holds. Plain data, with no I/O.

pub mod activity;
mod annotations;
pub mod by_hand;
pub mod custom_kind;
pub mod gate;
pub mod hold;
pub mod id;
pub mod kind;
pub mod labels;
pub mod meta;
pub mod objects;
pub mod opt_in;
pub mod pod;
pub mod probe;
pub mod scope;
mod selector;
pub mod service;
pub mod site;
mod slips;
pub mod snapshot;
pub mod spec;
pub mod standing;
pub mod strategy;
pub mod succession;
pub mod topology;
pub mod workload;

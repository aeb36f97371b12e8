//! The real `Holder`, `Record` and `Stillness`, between simulated stores, a network and a kubelet.

mod seeds;
mod stories;
mod world;

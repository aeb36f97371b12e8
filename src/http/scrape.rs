//! The series of one scrape.

use prometheus::core::Collector;
use prometheus::{IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

pub const VALID: &str = "the metrics' names and labels are constant, and valid";

#[derive(Default)]
pub struct Scrape(Registry);

impl Scrape {
    pub fn encode(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).expect(VALID)
    }

    pub fn set(&self, name: &str, help: &str, value: i64) {
        self.register(IntGauge::new(name, help).expect(VALID)).set(value);
    }

    pub fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
        self.register(IntGaugeVec::new(Opts::new(name, help), labels).expect(VALID))
    }

    pub fn counter(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        self.register(IntCounterVec::new(Opts::new(name, help), labels).expect(VALID))
    }

    pub fn register<C: Collector + Clone + 'static>(&self, collector: C) -> C {
        self.0.register(Box::new(collector.clone())).expect(VALID);
        collector
    }
}

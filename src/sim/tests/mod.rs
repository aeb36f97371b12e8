mod assumptions;
mod differential;
mod fairness;
mod rules;
mod seeds;
mod sites;
mod story;
mod transfers;

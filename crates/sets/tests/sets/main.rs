//! Seeded property tests against enumeration, and worked examples. `LXOPT_CASES` sets the number of cases.

mod examples;
mod expressions;
mod generate;
mod matrices;
mod projections;
mod queries;
mod unions;

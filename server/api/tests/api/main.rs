//! The API over HTTP on loopback, with every service behind it.
#![allow(clippy::unwrap_used, reason = "a failed step should fail its test")]

mod access;
mod advisories;
mod audit;
mod bad_input;
mod capacity;
mod clusters;
mod conventions;
mod credentials;
mod fabrics;
mod factors;
mod findings;
mod fleet;
mod idempotency;
mod machines;
mod money;
mod openapi;
mod operator;
mod outside_tools;
mod patching;
mod people;
mod policy;
mod ports;
mod proxies;
mod roles;
mod routes;
mod scim;
mod server;
mod sso;
mod storage;
mod support;
mod walk;
mod webhooks;
mod work;

//! Parts that several pages show.

pub mod attention;
pub mod audit;
pub mod gpu_charts;
pub mod imports;
pub mod incidents;
pub mod listings;
pub mod names;
pub mod orders;
pub mod permissions;
pub mod provider;
pub mod quota_requests;
pub mod quotas;
pub mod receipts;
pub mod roles;
pub mod several;
pub mod spend;
pub mod storage;
pub mod support;
pub mod timeline;
pub mod tokens;

//! The console over HTTP, on a whole installation. What needs a browser is in `playwright/`.

mod access;
mod account;
mod advisories;
mod barriers;
mod browser;
mod capacity;
mod fabrics;
mod fleet;
mod forms;
mod frame;
mod lists;
mod money;
mod reference;
mod rollouts;
mod sessions;
mod work;

//! The parts of the console that run in the browser: the only code compiled to wasm.
//!
//! Every page but the terminal works without them. They hold no business logic: to show something new, an island
//! fetches the page again and patches it in, so that states and prices are worked out in one place.
//! An island's props appear in the HTML, and it takes no children.

mod copy;
mod icon;
mod live;
mod morph;
mod palette;
mod preview;
mod refresh;
mod terminal;

pub use copy::CopyButton;
pub use icon::Icon;
pub use live::Live;
pub use palette::{BRIEFLY, Destination, Palette};
pub use preview::{ABRIDGED, Preview};
pub use refresh::REFRESH_HEADER;
pub use terminal::{Control, MAX_TYPED_BYTES, Terminal};

/// `assets/boot.js` calls this once, before it wakes the islands.
#[cfg(target_arch = "wasm32")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_islands();
}

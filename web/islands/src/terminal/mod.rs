//! A terminal, on a WebSocket at the page's own address.

mod keys;
mod paint;
mod protocol;
mod screen;

use std::cell::RefCell;

use leptos::{
    ev,
    html::{Div, Textarea},
    prelude::*,
};
pub use protocol::{Control, MAX_TYPED_BYTES};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{BinaryType, Element, InputEvent, MessageEvent, WebSocket, js_sys::Uint8Array};

use self::{keys::Held, paint::Painter, screen::Screen};

const MAX_PASTE_BYTES: usize = 1 << 20;

struct Session {
    socket: WebSocket,
    screen: Screen,
    painter: Painter,
    paint_is_due: bool,
}

thread_local! {
    /// A page has one terminal.
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

fn with<T>(change: impl FnOnce(&mut Session) -> T) -> Option<T> {
    SESSION.with_borrow_mut(|session| session.as_mut().map(change))
}

#[island]
pub fn Terminal() -> impl IntoView {
    let (scroller, cell, keyboard) =
        (NodeRef::<Div>::new(), NodeRef::<Div>::new(), NodeRef::<Textarea>::new());
    let status = RwSignal::new("Not connected. The terminal needs JavaScript and WebAssembly.".to_owned());
    let ended = RwSignal::new(false);
    let focus = move || drop(keyboard.get_untracked().map(|keyboard| keyboard.focus()));

    Effect::new(move || {
        let (Some(scroller), Some(cell)) = (scroller.get(), cell.get()) else { return };
        let (scroller, cell) = (Element::from(scroller), Element::from(cell));
        let connecting = connect(scroller, cell, status, ended).is_some();
        status.set(if connecting { "Connecting." } else { "This browser refuses to connect." }.to_owned());
        focus();
    });

    let on_key = move |event: ev::KeyboardEvent| {
        if event.meta_key() || event.is_composing() || ended.get_untracked() {
            return;
        }
        let held = Held { shift: event.shift_key(), alt: event.alt_key(), ctrl: event.ctrl_key() };
        if with(|session| session.press(&event.key(), held)) == Some(true) {
            event.prevent_default();
            event.stop_propagation();
        }
    };
    let take_text = move |is_paste: bool| {
        let Some(keyboard) = keyboard.get_untracked() else { return };
        let text = keyboard.value();
        keyboard.set_value("");
        if text.len() > MAX_PASTE_BYTES {
            return status.set("Nothing was pasted: the limit is 1 MiB. Copy the file with scp.".to_owned());
        }
        with(|session| {
            let bracketed = is_paste && session.screen.terminal.bracketed_paste_mode();
            session.type_in(&keys::pasted(&text, bracketed));
        });
    };
    let on_input = move |event: ev::Event| {
        let event: InputEvent = event.unchecked_into();
        if !event.is_composing() {
            take_text(event.input_type() == "insertFromPaste");
        }
    };
    // Taking the focus would drop a selection that was made to be copied.
    let on_click = move |_| {
        if window().get_selection().ok().flatten().is_none_or(|selection| selection.is_collapsed()) {
            focus();
        }
    };
    view! {
        <div class="terminal" class:ended=move || ended.get() role="application" aria-label="Terminal" on:click=on_click>
            <div class="cell" node_ref=cell></div>
            <div class="rows" node_ref=scroller tabindex="0" role="group" aria-label="Output"></div>
            <textarea
                node_ref=keyboard
                aria-label="Input"
                aria-describedby="terminal-keys"
                autocomplete="off"
                autocapitalize="none"
                spellcheck="false"
                on:keydown=on_key
                on:input=on_input
                on:compositionend=move |_| take_text(false)
            ></textarea>
        </div>
        <div class="terminal-bar">
            <p role="status">{move || status.get()}</p>
            <button type="button" class="button" hidden=move || !ended.get() on:click=|_| drop(location().reload())>
                "Connect again"
            </button>
            <p id="terminal-keys" class="faint">"Shift+Tab leaves the terminal. Shift+Page Up scrolls back."</p>
        </div>
    }
}

/// Answers `None` if the browser refuses.
fn connect(scroller: Element, cell: Element, status: RwSignal<String>, ended: RwSignal<bool>) -> Option<()> {
    let url = format!("ws{}{}", location().origin().ok()?.strip_prefix("http")?, location().pathname().ok()?);
    let (columns, rows) = fit(&scroller, &cell);
    let (screen, socket) = (Screen::new(columns, rows)?, WebSocket::new(&url).ok()?);
    socket.set_binary_type(BinaryType::Arraybuffer);

    let resize = move || with(|session| session.resize(&cell)).unwrap_or_default();
    window_event_listener(ev::resize, {
        let resize = resize.clone();
        move |_| resize()
    });
    let end = move |why: String| {
        if !ended.get_untracked() {
            status.set(why);
            ended.set(true);
        }
    };
    let on_open = Closure::<dyn Fn()>::new(move || {
        status.set("Connected.".to_owned());
        resize();
    });
    let on_message =
        Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| match event.data().as_string() {
            Some(why) => end(why),
            None => {
                with(|session| session.show(&Uint8Array::new(&event.data()).to_vec())).unwrap_or_default()
            }
        });
    let on_close =
        Closure::<dyn Fn()>::new(move || end("The connection to the server was lost or refused.".to_owned()));
    socket.set_onopen(Some(on_open.into_js_value().unchecked_ref()));
    socket.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    socket.set_onclose(Some(on_close.into_js_value().unchecked_ref()));
    SESSION.set(Some(Session { socket, screen, painter: Painter::new(scroller), paint_is_due: false }));
    Some(())
}

/// How many columns and rows there is room for. `cell` is a hundred columns wide, and one row high.
fn fit(scroller: &Element, cell: &Element) -> (u16, u16) {
    let cell = cell.get_bounding_client_rect();
    let count = |room: i32, each: f64| ((f64::from(room) / each) as u16).clamp(2, 1000);
    (count(scroller.client_width(), cell.width() / 100.0), count(scroller.client_height(), cell.height()))
}

impl Session {
    fn is_open(&self) -> bool {
        self.socket.ready_state() == WebSocket::OPEN
    }

    fn send(&self, text: &str) {
        for chunk in text.as_bytes().chunks(MAX_TYPED_BYTES).filter(|_| self.is_open()) {
            self.socket.send_with_u8_array(chunk).ok();
        }
    }

    fn tell(&self, control: Control) {
        if self.is_open() {
            self.socket.send_with_str(&control.to_string()).ok();
        }
    }

    fn type_in(&self, text: &str) {
        self.send(text);
        self.painter.follow();
    }

    /// Answers whether the key was the terminal's.
    fn press(&self, key: &str, held: Held) -> bool {
        if held.shift && matches!(key, "PageUp" | "PageDown") {
            let scroller = &self.painter.scroller;
            let pages = if key == "PageUp" { -1 } else { 1 };
            scroller.set_scroll_top(scroller.scroll_top() + pages * scroller.client_height());
            return true;
        }
        let sequence = keys::sequence(key, held, self.screen.terminal.cursor_key_app_mode());
        sequence.inspect(|sequence| self.type_in(sequence)).is_some()
    }

    fn show(&mut self, bytes: &[u8]) {
        let answer = self.screen.feed(bytes);
        self.send(&answer);
        self.tell(Control::Seen(bytes.len()));
        self.paint_soon();
    }

    fn resize(&mut self, cell: &Element) {
        let (columns, rows) = fit(&self.painter.scroller, cell);
        self.screen.resize(columns, rows);
        self.tell(Control::Size { columns, rows });
        self.paint_soon();
    }

    fn paint_soon(&mut self) {
        if !std::mem::replace(&mut self.paint_is_due, true) {
            request_animation_frame(|| {
                with(|session| {
                    session.paint_is_due = false;
                    session.painter.paint(&mut session.screen)
                });
            });
        }
    }
}

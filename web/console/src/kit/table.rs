//! Tables, built column by column, with paging in the URL.

use berth_wire::Page;
use icondata_lu::{LuChevronRight, LuChevronsLeft};
use leptos::prelude::*;

use super::{Icon, LinkButton, Look, Sorting, scene};
use crate::http::Form;

pub const ROWS_A_PAGE: usize = 25;
/// The id of the form that a table's boxes belong to. A page has one such table at most.
const CHOSEN: &str = "chosen";

pub struct Table<'a, T> {
    name: &'static str,
    items: Vec<&'a T>,
    sorting: Sorting,
    heads: Vec<AnyView>,
    rows: Vec<Vec<AnyView>>,
    keys: Vec<String>,
    /// What the next column adds to its class.
    pending: &'static str,
    pager: Option<AnyView>,
    /// What can be done with the rows that are ticked.
    bar: Option<AnyView>,
}

impl<'a, T> Table<'a, T> {
    /// `name` is what a screen reader calls it.
    pub fn new(name: &'static str, items: &'a [T]) -> Self {
        Self::of(name, items.iter().collect(), Sorting::default(), None)
    }

    pub(super) fn of(
        name: &'static str,
        items: Vec<&'a T>,
        sorting: Sorting,
        next: Option<Option<&str>>,
    ) -> Self {
        let (rows, pager) = (items.iter().map(|_| Vec::new()).collect(), next.and_then(pager));
        Self {
            name,
            items,
            sorting,
            heads: Vec::new(),
            rows,
            keys: Vec::new(),
            pending: "",
            pager,
            bar: None,
        }
    }

    /// One page of a longer list, from `Visit::paging`.
    pub fn paged(name: &'static str, page: &'a Page<T>) -> Self {
        Self { pager: pager(page.next_cursor.as_deref()), ..Self::new(name, &page.items) }
    }

    /// Lets a live update tell the rows apart, so that focus and open details stay with their row.
    pub fn keyed<K: ToString>(self, key: impl Fn(&T) -> K) -> Self {
        Self { keys: self.items.iter().map(|item| key(item).to_string()).collect(), ..self }
    }

    /// A column of boxes, and buttons that lead to `page` with `action` and the `id` of each row that is ticked. `row`
    /// gives its id and its name, unless it cannot be chosen. With no actions, there are no boxes.
    pub fn choosing(
        mut self,
        page: String,
        actions: &[(&'static str, &'static str)],
        row: impl Fn(&T) -> Option<(String, String)>,
    ) -> Self {
        if actions.is_empty() || self.items.iter().all(|item| row(item).is_none()) {
            return self;
        }
        let button = |&(action, words): &(&'static str, &'static str)| {
            view! { <button class="button" name="action" value=action>{words}</button> }
        };
        let buttons = actions.iter().map(button).collect_view();
        self.bar = Some(
            view! { <form id=CHOSEN class="chosen" method="get" action=page><span>"With the ticked rows"</span> {buttons}</form> }
                .into_any(),
        );
        let head = view! { <input type="checkbox" data-all="" aria-label="Tick all rows" /> <span class="unseen">"Ticked"</span> };
        self.push("tick", None, head.into_any(), |item| {
            row(item).map(|(id, name)| {
                view! { <input type="checkbox" form=CHOSEN name="id" value=id aria-label=format!("Tick {name}") /> }
            })
        })
    }

    /// Leaves the next column out on a narrow screen.
    pub fn wide(self) -> Self {
        Self { pending: " wide", ..self }
    }

    pub fn column<V: IntoAny>(self, head: &str, cell: impl Fn(&T) -> V) -> Self {
        let (order, head) = self.sorting.head(head, false);
        self.push("text", order, head, cell)
    }

    /// Columns that only some callers get, or whose number varies.
    pub fn each<C>(self, columns: impl IntoIterator<Item = C>, add: impl Fn(Self, C) -> Self) -> Self {
        columns.into_iter().fold(self, add)
    }

    /// Right-aligned, with tabular figures.
    pub fn number<V: IntoAny>(self, head: &str, cell: impl Fn(&T) -> V) -> Self {
        let (order, head) = self.sorting.head(head, true);
        self.push("number", order, head, cell)
    }

    pub fn actions<V: IntoAny>(self, cell: impl Fn(&T) -> V) -> Self {
        let head = view! { <span class="unseen">"Actions"</span> }.into_any();
        self.push(
            "number",
            None,
            head,
            |item| view! { <div class="row-actions">{cell(item).into_any()}</div> },
        )
    }

    fn push<V: IntoAny>(
        mut self,
        class: &str,
        order: Option<&'static str>,
        head: AnyView,
        cell: impl Fn(&T) -> V,
    ) -> Self {
        let class = format!("{class}{}", std::mem::take(&mut self.pending));
        for (row, item) in self.rows.iter_mut().zip(&self.items) {
            row.push(data_cell(&class, cell(item).into_any()));
        }
        self.heads.push(head_cell(class, order, head));
        self
    }

    /// The table, or `empty` if the list has nothing in it.
    pub fn or(self, empty: impl IntoAny) -> AnyView {
        if self.items.is_empty() && self.pager.is_none() && !self.sorting.is_narrowed() {
            empty.into_any()
        } else {
            self.view()
        }
    }

    pub fn view(self) -> AnyView {
        let foot = (self.sorting.below(self.items.len()), self.pager, self.bar).into_any();
        frame(self.name, self.heads, self.rows, self.keys, (self.sorting.above(), foot))
    }
}

// These three are not methods, so that they are compiled once and not for each kind of row.

fn head_cell(class: String, order: Option<&'static str>, head: AnyView) -> AnyView {
    view! { <th scope="col" class=class aria-sort=order>{head}</th> }.into_any()
}

fn data_cell(class: &str, content: AnyView) -> AnyView {
    view! { <td class=class.to_owned()>{content}</td> }.into_any()
}

fn frame(
    name: &'static str,
    heads: Vec<AnyView>,
    rows: Vec<Vec<AnyView>>,
    keys: Vec<String>,
    (above, foot): (Option<AnyView>, AnyView),
) -> AnyView {
    let mut keys = keys.into_iter();
    let rows = rows.into_iter().map(|cells| view! { <tr id=keys.next()>{cells}</tr> }).collect_view();
    view! {
        <div class="table">
            {above}
            <div class="scrolls" tabindex="0" role="group" aria-label=name>
                <table>
                    <thead><tr>{heads}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
            {foot}
        </div>
    }
    .into_any()
}

/// The page that the URL asks for, of a list that is all at hand. Its cursor is the number of a row.
pub fn page_of<T: Clone>(form: &Form, items: &[T]) -> Page<T> {
    let start = form.given("cursor").and_then(|cursor| cursor.parse().ok()).unwrap_or(0).min(items.len());
    let end = items.len().min(start + ROWS_A_PAGE);
    Page { items: items[start..end].to_vec(), next_cursor: (end < items.len()).then(|| end.to_string()) }
}

/// Cursors only lead forwards. The browser's Back button leads back.
pub fn pager(next: Option<&str>) -> Option<AnyView> {
    let scene = scene();
    let first = scene.form.given("cursor").map(|_| {
        let href = scene.href_with("cursor", None);
        view! { <LinkButton href=href label="First page" icon=LuChevronsLeft look=Look::Quiet /> }
    });
    let next = next.map(|cursor| {
        let href = scene.href_with("cursor", Some(cursor));
        view! { <a class="button quiet" rel="next" href=href>"Next page" <Icon icon=LuChevronRight /></a> }
    });
    (first.is_some() || next.is_some()).then(|| view! { <div class="pager">{first} {next}</div> }.into_any())
}

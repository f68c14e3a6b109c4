//! Sorting a table by the column that the URL names (`column=cost`, or `column=-cost` for the largest first), and
//! narrowing it to the rows that are `named` something.

use std::cmp::Reverse;

use berth_wire::{Page, PageQuery};
use icondata_lu::{LuArrowDown, LuArrowUp, LuChevronsUpDown};
use leptos::prelude::*;

use super::{Icon, SearchFilter, Table, link, page_of, scene};
use crate::{format::grouped, http::Form};

pub(super) const COLUMN: &str = "column";
const NAMED: &str = "named";
/// A shorter list needs no box to narrow it.
const LONG: usize = 10;

pub fn is_sorted(form: &Form) -> bool {
    form.given(COLUMN).or(form.given(NAMED)).is_some()
}

/// Rows on their way into a [`Table`], whose heads then sort them.
pub struct Sorted<'a, T> {
    rows: Vec<&'a T>,
    /// The service's cursor, where the service has paged them.
    next: Option<Option<&'a str>>,
    sorting: Sorting,
}

#[derive(Default)]
pub(super) struct Sorting {
    heads: Vec<&'static str>,
    /// Whether the list goes on beyond the rows that were sorted.
    partial: bool,
    narrows: bool,
}

impl<'a, T> Sorted<'a, T> {
    /// For a list that a service answers whole.
    pub fn all(rows: &'a [T]) -> Self {
        Self { rows: rows.iter().collect(), next: None, sorting: Sorting::default() }
    }

    /// For one that was read with `Visit::sortable_paging`.
    pub fn page(page: &'a Page<T>) -> Self {
        let mut sorted = Self::all(&page.items);
        match is_sorted(&scene().form) {
            true => sorted.sorting.partial = page.next_cursor.is_some(),
            false => sorted.next = Some(page.next_cursor.as_deref()),
        }
        sorted
    }

    /// Gives a long list a box that narrows it by `name`, unless the page has filters that do.
    pub fn named<S: AsRef<str>>(mut self, name: impl Fn(&'a T) -> S) -> Self {
        let wanted = scene().form.given(NAMED).map(str::to_lowercase);
        self.sorting.narrows = wanted.is_some() || self.rows.len() > LONG;
        self.rows.retain(|row| {
            wanted.as_ref().is_none_or(|wanted| name(row).as_ref().to_lowercase().contains(wanted))
        });
        self
    }

    /// Lets the column with this head sort by `key`.
    pub fn by<K: Ord>(mut self, head: &'static str, key: impl Fn(&'a T) -> K) -> Self {
        if let Some(descending) = chosen(head) {
            let mut keyed: Vec<_> = self.rows.iter().map(|row| (key(row), *row)).collect();
            keyed.sort_by(|one, other| {
                if descending { Reverse(&one.0).cmp(&Reverse(&other.0)) } else { one.0.cmp(&other.0) }
            });
            self.rows = keyed.into_iter().map(|row| row.1).collect();
        }
        self.sorting.heads.push(head);
        self
    }

    pub fn table(self, name: &'static str) -> Table<'a, T> {
        if self.next.is_some() {
            return Table::of(name, self.rows, self.sorting, self.next);
        }
        let Page { items, next_cursor } = page_of(&scene().form, &self.rows);
        Table::of(name, items, self.sorting, Some(next_cursor.as_deref()))
    }
}

fn word(head: &str) -> String {
    head.to_lowercase().replace(' ', "_")
}

/// Whether the URL sorts by this head, and if so whether the largest comes first.
fn chosen(head: &str) -> Option<bool> {
    let scene = scene();
    let order = scene.form.given(COLUMN)?;
    (order.trim_start_matches('-') == word(head)).then(|| order.starts_with('-'))
}

impl Sorting {
    /// A head with its `aria-sort`. Figures and times start with the largest, and words with A.
    pub(super) fn head(&self, head: &str, is_figure: bool) -> (Option<&'static str>, AnyView) {
        if !self.heads.contains(&head) {
            return (None, head.to_owned().into_any());
        }
        let (order, icon, descend_next) = match chosen(head) {
            Some(true) => (Some("descending"), LuArrowDown, false),
            Some(false) => (Some("ascending"), LuArrowUp, true),
            None => (None, LuChevronsUpDown, is_figure),
        };
        let href = scene()
            .href_with(COLUMN, Some(&format!("{}{}", if descend_next { "-" } else { "" }, word(head))));
        (order, view! { <a href=href>{head.to_owned()} <Icon icon=icon /></a> }.into_any())
    }

    /// Whether the list may be empty only because of what was typed.
    pub(super) fn is_narrowed(&self) -> bool {
        self.narrows && scene().form.given(NAMED).is_some()
    }

    pub(super) fn above(&self) -> Option<AnyView> {
        let scene = scene();
        let query = form_urlencoded::parse(scene.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let kept = query.filter(|(name, _)| name != NAMED && name != "cursor");
        self.narrows.then(|| {
            view! {
                <form class="filters" method="get" role="search" aria-label="This list">
                    {kept.map(|(name, value)| view! { <input type="hidden" name=name value=value /> }).collect_view()}
                    <SearchFilter name=NAMED label="Narrow by name" />
                    <button class="button">"Narrow"</button>
                </form>
            }
            .into_any()
        })
    }

    pub(super) fn below(&self, rows: usize) -> Option<AnyView> {
        let text = match (self.partial, rows) {
            (true, _) => {
                format!("This covers only the first {} rows of the list. ", grouped(PageQuery::MAX_LIMIT))
            }
            (false, 0) if self.is_narrowed() => "None has that name. ".to_owned(),
            _ => return None,
        };
        Some(
            view! { <p class="caveat">{text} {link(scene().uri.path(), "Show the whole list")}</p> }
                .into_any(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kit::Scene;

    fn shown(query: &'static str, next_cursor: Option<&str>) -> String {
        let page = Page { items: Vec::from_iter(1..=30), next_cursor: next_cursor.map(str::to_owned) };
        Scene::at("/list", Form::parse(query.as_bytes(), false)).render(|| {
            Sorted::page(&page)
                .named(i32::to_string)
                .by("Size", |size| *size)
                .table("Sizes")
                .number("Size", |size| format!("[{size}]"))
                .view()
        })
    }

    fn rows(html: &str) -> Vec<&str> {
        html.split('[').skip(1).filter_map(|rest| rest.split(']').next()).collect()
    }

    #[test]
    fn the_whole_list_is_sorted_before_it_is_paged() {
        assert_eq!(rows(&shown("column=-size", None))[..2], ["30", "29"]);
        let last = shown("column=-size&cursor=25", None);
        assert_eq!(rows(&last), ["5", "4", "3", "2", "1"]);
        assert!(last.contains(r#"aria-sort="descending""#) && last.contains("/list?column=size"), "{last}");
    }

    #[test]
    fn narrowing_reaches_beyond_the_first_page_and_says_if_nothing_is_left() {
        assert_eq!(rows(&shown("named=3&column=-size", None)), ["30", "23", "13", "3"]);
        assert!(shown("named=x", None).contains("None has that name."));
    }

    #[test]
    fn a_list_that_is_too_long_to_sort_says_so() {
        assert!(shown("column=size", Some("more")).contains("only the first 500 rows"));
        assert!(!shown("", Some("more")).contains("only the first"));
    }
}

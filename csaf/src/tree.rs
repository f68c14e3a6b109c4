//! What each product id of a bulletin stands for.

use std::collections::HashMap;

use berth_types::{Version, printable};

use crate::{
    Subject,
    document::{Branch, Tree},
    product, wording,
};

const MAX_TEXT: usize = 300;
/// What a product without a version means.
const ALL: &str = "all versions";
/// How far a relationship may build on others.
const MAX_LINKS: usize = 8;

#[derive(Clone, PartialEq)]
struct Listing {
    name: String,
    maker: String,
    platform: String,
    wording: String,
}

/// By id: a product and its versions, or `None` if no node runs it. An id with two meanings has both.
pub(crate) type Products<'a> = HashMap<&'a str, Vec<Option<(Subject, String)>>>;

type Listings<'a> = HashMap<&'a str, Vec<Listing>>;

/// On one line, and of a length that can be shown.
pub(crate) fn line(text: &str) -> String {
    let text = printable(text, MAX_TEXT + 1).split_whitespace().collect::<Vec<_>>().join(" ");
    // The mark also keeps a range that was cut short from being read.
    if text.chars().count() > MAX_TEXT { format!("{}…", printable(&text, MAX_TEXT)) } else { text }
}

pub(crate) fn products<'a>(tree: &'a Tree, publisher: &str) -> Products<'a> {
    let mut listings = Listings::new();
    walk(&tree.branches, &mut Vec::new(), publisher, &mut listings);
    for product in &tree.full_product_names {
        let (name, wording) = split(&line(&product.name));
        let listing = Listing { name, maker: publisher.to_owned(), platform: String::new(), wording };
        listings.entry(&product.product_id).or_default().push(listing);
    }
    relate(tree, &mut listings);
    let meaning = |listing: Listing| {
        Some((product::subject(&listing.name, &listing.maker, &listing.platform)?, listing.wording))
    };
    listings.into_iter().map(|(id, all)| (id, all.into_iter().map(meaning).collect())).collect()
}

fn walk<'a>(branches: &'a [Branch], above: &mut Vec<&'a Branch>, publisher: &str, found: &mut Listings<'a>) {
    for branch in branches {
        above.push(branch);
        if let Some(product) = &branch.product {
            found.entry(&product.product_id).or_default().push(listing(
                above,
                &line(&product.name),
                publisher,
            ));
        }
        walk(&branch.branches, above, publisher, found);
        above.pop();
    }
}

fn listing(path: &[&Branch], full_name: &str, publisher: &str) -> Listing {
    let names = |wanted: &dyn Fn(&str) -> bool| {
        let names = path.iter().filter(|branch| wanted(&branch.category)).map(|branch| line(&branch.name));
        names.collect::<Vec<_>>()
    };
    let is_version = |category: &str| category.starts_with("product_version");
    let maker = names(&|category| category == "vendor").pop().unwrap_or_else(|| publisher.to_owned());
    let named = names(&|category| category == "product_name").pop();
    let family = || names(&|category| category == "product_family").pop();
    let (name, wording) = match (names(&is_version).pop(), named) {
        (Some(version), Some(name)) if version != name => (name, version),
        (Some(version), None) if version.starts_with("vers:") || wording::read(&version).is_some() => {
            (family().unwrap_or_else(|| split(full_name).0), version)
        }
        // NVIDIA has the product's name where the version belongs, and the versions as the product's name.
        (Some(name), _) => (name, full_name.to_owned()),
        (None, _) => split(full_name),
    };
    let platform = names(&|category| !is_version(category) && !matches!(category, "vendor" | "product_name"));
    Listing { name, maker, platform: platform.join(" "), wording }
}

/// A name such as "NVIDIA Container Toolkit prior to 1.17.8", as its product and its versions.
fn split(full_name: &str) -> (String, String) {
    let words: Vec<&str> = full_name.split(' ').collect();
    let is_version = |word: &&str| {
        word.starts_with("vers:")
            || word
                .split(|c: char| !c.is_ascii_digit() && c != '.')
                .any(|part| part.parse::<Version>().is_ok())
    };
    let Some(first) = words.iter().position(is_version) else {
        return (full_name.to_owned(), ALL.to_owned());
    };
    let is_bare = |start: usize| words[start].eq_ignore_ascii_case("driver");
    let start =
        (1..=first).find(|&start| !is_bare(start) && wording::read(&words[start..].join(" ")).is_some());
    match start {
        Some(start) => (words[..start].join(" "), words[start..].join(" ")),
        None => (words[..first].join(" "), full_name.to_owned()),
    }
}

/// A product on a platform is that product, unless no node is such a platform.
fn relate<'a>(tree: &'a Tree, listings: &mut Listings<'a>) {
    let mut waiting: Vec<_> = tree.relationships.iter().collect();
    for _ in 0..MAX_LINKS {
        waiting.retain(|link| {
            let [Some([part]), Some([whole, ..])] =
                [&link.product_reference, &link.relates_to_product_reference]
                    .map(|id| listings.get(id.as_str()).map(Vec::as_slice))
            else {
                return true;
            };
            let platform = line(&format!("{} {} {}", whole.name, whole.platform, part.platform));
            let listing = Listing { platform, ..part.clone() };
            listings.entry(&link.full_product_name.product_id).or_default().push(listing);
            false
        });
    }
}

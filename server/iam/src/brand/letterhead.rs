//! Putting the operator's brand on each mail as it leaves.

use std::sync::Arc;

use async_trait::async_trait;
use berth_kernel::{
    Ctx, Error, Event, Permission, Result, Scope,
    mail::{Letterhead, Mail, Mailer, Undelivered},
};
use berth_types::{Colour, printable};
use html_escape::{encode_double_quoted_attribute as attribute, encode_text as text};
use uuid::Uuid;

use super::Branding;
use crate::Iam;

const LOGO_HEIGHT: u32 = 32;
const INK: Colour = Colour([0x15, 0x1a, 0x21]);

struct Branded(Iam, Arc<dyn Mailer>);

#[async_trait]
impl Mailer for Branded {
    async fn deliver(&self, id: Uuid, mail: &Mail) -> Result<(), Undelivered> {
        let branding = self.0.branding().await;
        if !branding.is_own() {
            return self.1.deliver(id, mail).await;
        }
        self.1.deliver(id, &headed(mail, &branding, &self.0.url("/"))).await
    }
}

impl Iam {
    pub(crate) fn mailer(&self) -> Option<Arc<dyn Mailer>> {
        Some(Arc::new(Branded(self.clone(), self.shared.outside.mailer.clone()?)))
    }

    /// Mails the caller at once, and not through the outbox, so that a refusal can say what the mail server said.
    pub async fn send_test_mail(&self, ctx: &Ctx) -> Result<()> {
        drop(self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?);
        self.check_mail()?;
        self.limit_costly(ctx)?;
        let mail = Mail {
            to: ctx.actor().name().unwrap_or_default().to_owned(),
            subject: "A test of this installation's mail".to_owned(),
            text: format!("Mail works. Tenants' mail looks like this one.\n\n{}\n", self.url("/admin")),
            attachment: None,
            letterhead: None,
        };
        if let Some(mailer) = self.mailer()
            && let Err(Undelivered::ForGood(cause) | Undelivered::ForNow(cause)) =
                mailer.deliver(Uuid::now_v7(), &mail).await
        {
            return Err(Error::conflict(
                "mail_refused",
                format!("It was not sent, because of {}", printable(&cause, 500)),
            ));
        }
        let tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        tx.commit(Event::new("mail.test", self.store.installation(), "installation"), ()).await
    }
}

/// `home` is the console's address, with its last slash.
fn headed(mail: &Mail, branding: &Branding, home: &str) -> Mail {
    let brand = &branding.brand;
    let mut signature = format!("\n-- \n{}\n", brand.name);
    signature.extend(brand.support_email.iter().map(|address| format!("Support: {address}\n")));
    signature.extend(brand.legal_links().map(|(words, url)| format!("{words}: {url}\n")));
    let letterhead = Letterhead {
        sender: brand.name.clone(),
        reply_to: brand.support_email.as_ref().map(ToString::to_string),
        html: html(&mail.text, branding, home),
    };
    Mail {
        text: format!("{}\n{signature}", mail.text.trim_end()),
        letterhead: Some(letterhead),
        ..mail.clone()
    }
}

/// Mail programs drop style sheets, so every style is on its element.
fn html(words: &str, Branding { brand, logo }: &Branding, home: &str) -> String {
    let colour = brand.colour.unwrap_or(INK);
    let accent = colour.readable_on(&[Colour::WHITE]);
    let link = |url: &str, words: &str| {
        format!(r#"<a href="{}" style="color:{accent}">{}</a>"#, attribute(url), text(words))
    };
    let name =
        format!(r#"<strong style="font-size:17px;vertical-align:middle">{}</strong>"#, text(&brand.name));
    let head = match logo.as_ref().zip(brand.logo_url.as_ref()) {
        Some((logo, url)) => format!(
            r#"<img src="{}" alt="{}" width="{}" height="{LOGO_HEIGHT}" style="vertical-align:middle"> {}"#,
            attribute(url),
            attribute(if logo.is_wordmark() { brand.name.as_str() } else { "" }),
            logo.width_at(LOGO_HEIGHT),
            if logo.is_wordmark() { "" } else { name.as_str() },
        ),
        None => name,
    };
    // Only the console's own addresses become links. Anything else may be what a stranger typed.
    let paragraph = |words: &str| match words.starts_with(home) && !words.contains(char::is_whitespace) {
        true => format!("<p>{}</p>", link(words, words)),
        false => format!("<p>{}</p>", text(words).replace('\n', "<br>")),
    };
    let body: String = words.trim_end().split("\n\n").map(paragraph).collect();
    let support = brand.support_email.iter().map(|address| link(&address.mailto(), address.as_str()));
    let foot: Vec<_> = support.chain(brand.legal_links().map(|(words, url)| link(url, words))).collect();
    format!(
        r#"<!DOCTYPE html><html lang="en"><body style="margin:0;background:#fff;color:{INK};font:15px/1.5 sans-serif"><div style="max-width:560px;margin:24px auto;padding:20px 16px;border-top:4px solid {colour};overflow-wrap:anywhere">{head}{body}<p style="font-size:13px">{}</p></div></body></html>"#,
        foot.join(" · ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_typed_stays_text_and_only_the_console_is_linked() {
        let mut branding = Branding::default();
        branding.brand.name = "<b>Demo</b> & \"Co\"".to_owned();
        branding.brand.privacy_url = Some("https://demo.example/?a=\"b\"".to_owned());
        let words = "<img src=x>\n\nhttps://cloud.example.evil.example/\n\nhttps://cloud.example/a?b&c\n";
        let html = html(words, &branding, "https://cloud.example/");
        assert!(html.contains("&lt;b&gt;Demo") && html.contains("&lt;img src=x&gt;"), "{html}");
        let links: Vec<_> = html.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert_eq!(links, ["https://cloud.example/a?b&amp;c", "https://demo.example/?a=&quot;b&quot;"]);
    }
}

//! Hands mail to the operator's SMTP server.

use std::time::Duration;

use async_trait::async_trait;
use berth_kernel::mail::{Mail, Mailer, Undelivered};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Attachment, Mailbox, MultiPart, SinglePart, header::ContentType},
};
use uuid::Uuid;

const TIMEOUT: Duration = Duration::from_secs(20);
/// Replies that are about the recipient or the message. Any other may be about Berth's own settings,
/// which the operator can mend.
const REJECTIONS: [u16; 5] = [501, 550, 551, 552, 553];

pub struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Smtp {
    /// The error names the setting at fault, and never quotes the URL, which may hold a password.
    pub fn new(url: &str, from: &str) -> Result<Self, &'static str> {
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(
            |_| "mail.url: Use smtps://USER:PASSWORD@HOST, or smtp://HOST:587?tls=required for STARTTLS.",
        )?;
        let from = from
            .parse()
            .map_err(|_| "mail.from: Use an address, such as `Example Cloud <cloud@example.com>`.")?;
        Ok(Self { transport: transport.timeout(Some(TIMEOUT)).build(), from })
    }

    fn message(&self, id: Uuid, mail: &Mail) -> Result<Message, Box<dyn std::error::Error>> {
        let letterhead = mail.letterhead.as_ref();
        // A name in `mail.from` is the operator's choice too.
        let name = self.from.name.clone().or(letterhead.map(|head| head.sender.clone()));
        let mut head = Message::builder()
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .from(Mailbox::new(name, self.from.email.clone()))
            .to(Mailbox::new(None, mail.to.parse()?))
            .subject(&mail.subject);
        if let Some(address) = letterhead.and_then(|head| head.reply_to.as_ref()?.parse().ok()) {
            head = head.reply_to(Mailbox::new(None, address));
        }
        let both =
            letterhead.map(|head| MultiPart::alternative_plain_html(mail.text.clone(), head.html.clone()));
        let Some(file) = &mail.attachment else {
            return Ok(match both {
                Some(both) => head.multipart(both)?,
                None => head.header(ContentType::TEXT_PLAIN).body(mail.text.clone())?,
            });
        };
        let words = match both {
            Some(both) => MultiPart::mixed().multipart(both),
            None => MultiPart::mixed().singlepart(SinglePart::plain(mail.text.clone())),
        };
        let file =
            Attachment::new(file.file_name.clone()).body(file.content.clone(), file.content_type.parse()?);
        Ok(head.multipart(words.singlepart(file))?)
    }
}

#[async_trait]
impl Mailer for Smtp {
    async fn deliver(&self, id: Uuid, mail: &Mail) -> Result<(), Undelivered> {
        let message = self.message(id, mail).map_err(|error| Undelivered::ForGood(error.to_string()))?;
        self.transport.send(message).await.map(drop).map_err(|error| {
            let rejected = error.status().is_some_and(|code| REJECTIONS.contains(&code.into()));
            (if rejected { Undelivered::ForGood } else { Undelivered::ForNow })(format!(
                "the mail server: {error}"
            ))
        })
    }
}

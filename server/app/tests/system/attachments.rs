//! A mail with a file and a letterhead, over real SMTP.

use berth_kernel::mail::{Attachment, Letterhead, Mail, Mailer};
use berth_lab::{ScratchDir, SmtpServer, eventually, free_port, or_skip};
use berth_smtp::Smtp;

#[tokio::test]
async fn an_attachment_arrives_beside_the_text() {
    let (dir, port) = (ScratchDir::new().unwrap(), free_port().unwrap());
    let Some(server) = or_skip(SmtpServer::start(&dir.path().join("smtp"), port).await) else { return };
    let content = b"%PDF\n\xff\xfe\0\x80".to_vec();
    let attachment =
        Some(Attachment { file_name: "INV-1.pdf".into(), content_type: "application/pdf".into(), content });
    let mail = Mail {
        to: "a@example.com".into(),
        subject: "Invoice".into(),
        text: "It is attached.".into(),
        attachment,
        letterhead: Some(Letterhead {
            sender: "Nord, \"GPU\" <x@example.com>".into(),
            reply_to: Some("help@example.com".into()),
            html: "<p>It is attached.</p>".into(),
        }),
    };
    let smtp = Smtp::new(&format!("smtp://127.0.0.1:{port}"), "cloud@example.com").unwrap();
    smtp.deliver(Default::default(), &mail).await.unwrap();

    let message = eventually("the mail", || async { Ok(server.messages().pop()) }).await.unwrap();
    for part in ["It is attached.", "filename=\"INV-1.pdf\"", "Content-Type: application/pdf", "JVBERgr//gCA"]
    {
        assert!(message.contains(part), "{message}");
    }
    for part in [
        "multipart/alternative",
        "<p>It is attached.</p>",
        "Reply-To: help@example.com",
        "X-MailFrom: cloud@example.com",
    ] {
        assert!(message.contains(part), "{message}");
    }
}

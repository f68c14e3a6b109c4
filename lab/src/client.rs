//! An HTTP client for tests of the API. Like an assertion, it panics on what it did not expect.

use std::{ops::Index, time::Duration};

use reqwest::{Method, header::HeaderMap};
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub request: String,
    pub status: u16,
    pub headers: HeaderMap,
    /// The body as JSON, or as one string if it is none.
    pub body: Value,
}

impl Client {
    pub fn new(url: impl Into<String>) -> Self {
        Self::built(berth_kernel::egress::client(), url)
    }

    /// For a server whose certificate is this one, in PEM.
    pub fn trusting(url: impl Into<String>, certificate: &[u8]) -> Self {
        let certificate = reqwest::Certificate::from_pem(certificate).expect("a certificate");
        Self::built(berth_kernel::egress::client().tls_certs_only([certificate]), url)
    }

    fn built(builder: reqwest::ClientBuilder, url: impl Into<String>) -> Self {
        let http = builder.timeout(Duration::from_secs(300)).build();
        Self { http: http.expect("an HTTP client"), url: url.into(), headers: Vec::new() }
    }

    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    /// For handing to another program.
    pub fn token(&self) -> &str {
        let token = self.headers.iter().find_map(|(_, value)| value.strip_prefix("Bearer "));
        token.expect("a client with a token")
    }

    #[must_use]
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| other != name);
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "").await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string()).await
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        self.try_send(method, path, body).await.unwrap_or_else(|error| panic!("{method} {path}: {error:#}"))
    }

    /// For a server that may be gone.
    pub async fn try_send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> anyhow::Result<Answer> {
        let request =
            self.http.request(method.parse::<Method>()?, format!("{}{path}", self.url)).body(body.into());
        let response = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value))
            .send()
            .await?;
        let (status, headers, text) =
            (response.status().as_u16(), response.headers().clone(), response.text().await?);
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        Ok(Answer { request: format!("{method} {path}"), status, headers, body })
    }
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}: {}", self.request, self.body);
        self
    }

    /// Expects a whole problem document.
    #[track_caller]
    pub fn expect_problem(self, status: u16, code: &str) -> Self {
        let answer = self.expect(status);
        assert_eq!(answer.header("content-type"), "application/problem+json", "{}", answer.request);
        assert_eq!((answer.text("code"), &answer["status"]), (code, &status.into()), "{}", answer.request);
        assert_eq!(answer.text("request_id"), answer.header("x-request-id"));
        assert!(!answer.text("detail").is_empty());
        answer
    }

    /// Expects a 422 that blames `field`.
    #[track_caller]
    pub fn expect_invalid(self, field: &str) -> Self {
        let answer = self.expect_problem(422, "invalid");
        assert_eq!(answer["errors"][0]["field"], field, "{}: {}", answer.request, answer.body);
        answer
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_else(|| panic!("{}: no `{field}` in {}", self.request, self.body))
    }

    /// One field of each item of a list.
    #[track_caller]
    pub fn each(&self, field: &str) -> Vec<Value> {
        let items = self.body["items"]
            .as_array()
            .unwrap_or_else(|| panic!("{}: not a list: {}", self.request, self.body));
        items.iter().map(|item| item[field].clone()).collect()
    }

    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

impl Index<&str> for Answer {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.body[field]
    }
}

//! A seeded engagement. Each step is a click that loads a page, a script, a cached image and some
//! JSON and logs a line, then a snapshot and a read of the delta: 28 events and some 45 KB of
//! traffic.

use std::collections::VecDeque;

use sakshi_journal::{
    ActionId, Command, ContextId, Draft, ExchangeId, Kind, Ref, Seq, TabId, TraceId, command, kind,
    model::{
        ActionResult, Address, ConsoleLine, Decision, Element, Evidence, Header, Launch, Level,
        Link, Locator, Node, PageHeading, PageState, Permissions, Place, RequestHead, ResponseHead,
        ScopeRules, Source,
    },
};

const PLACE: Place = Place {
    context: ContextId(2),
    tab: TabId(3),
};
/// Covers the whole engagement.
pub const TRACE: TraceId = TraceId(4);
const ORIGIN: &str = "https://shop.example";
const WORDS: [&str; 16] = [
    "order", "invoice", "pending", "shipped", "customer", "Lisbon", "Osaka", "refund", "gift",
    "express", "kettle", "lamp", "walnut", "linen", "review", "stock",
];

/// A xorshift generator.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % bound
    }

    fn words(&mut self) -> String {
        [(); 3].map(|()| WORDS[self.below(16) as usize]).join(" ")
    }

    /// `count` rows, each made from a number and a few words.
    fn rows(&mut self, count: u64, row: fn(u64, String) -> String) -> String {
        (0..count)
            .map(|_| row(self.below(100_000), self.words()))
            .collect()
    }
}

pub struct Mix {
    dice: Dice,
    ready: VecDeque<Draft>,
    last: Seq,
    scripts: Vec<String>,
    /// Of heads and bodies as they were on the wire.
    pub traffic_bytes: usize,
}

impl Iterator for Mix {
    type Item = Draft;

    fn next(&mut self) -> Option<Draft> {
        if self.ready.is_empty() {
            self.step();
        }
        self.ready.pop_front()
    }
}

impl Mix {
    pub fn new() -> Self {
        let mut dice = Dice(1);
        let script = |_| {
            dice.rows(450, |n, words| {
                format!("function f{n}(e){{return e.find(\"{words}\")}}\n")
            })
        };
        let scripts = (0..8).map(script).collect();
        let mut mix = Self {
            dice,
            ready: VecDeque::new(),
            last: 0,
            scripts,
            traffic_bytes: 0,
        };
        let started = kind::Started {
            version: "bench".into(),
            scope: ScopeRules::default(),
            permissions: Permissions::default(),
        };
        mix.add(started.sealing(&Launch::default()));
        mix.add(kind::ContextOpened {}.sealing(&"default".into()));
        mix.add(Kind::TabOpened {
            context: PLACE.context,
            opener: None,
        });
        mix.add(kind::TraceStarted { from: 1 }.sealing(&"benchmark".into()));
        mix.add(kind::SecretTyped {}.sealing(&"correct horse battery".into()));
        mix
    }

    fn add(&mut self, draft: impl Into<Draft>) -> Seq {
        self.ready.push_back(draft.into());
        self.last += 1;
        self.last
    }

    fn step(&mut self) {
        let path = format!("/orders/{}", self.dice.below(100_000));
        let url = format!("{ORIGIN}{path}");
        let target = command::Target {
            element_ref: Some(Ref(self.last)),
            ..Default::default()
        };
        let action = self.command(
            command::Click {
                target,
                ..Default::default()
            }
            .into(),
        );
        let evidence = Evidence {
            action: Some(action),
            link: Some(Link::Navigation),
            initiator: None,
        };

        let rows = 30 + self.dice.below(120);
        let script = self.dice.below(8);
        let page = self.dice.rows(rows, |n, words| {
            format!(
                "<tr class=\"row\"><th class=\"field-name\"><a \
                 href=\"/orders/{n}/change/\">{words}</a></th><td \
                 class=\"field-total\">{n}</td></tr>\n"
            )
        });
        self.exchange(
            &path,
            "text/html; charset=utf-8",
            "Document",
            page,
            evidence,
        );
        self.add(
            kind::Navigated {
                place: PLACE,
                origin: ORIGIN.into(),
            }
            .sealing(&Address(url.clone()))
            .at_path(path),
        );
        let source = self.scripts[script as usize].clone();
        self.exchange(
            &format!("/static/{script}.js"),
            "text/javascript",
            "Script",
            source,
            evidence,
        );
        self.exchange(
            "/static/logo.png",
            "image/png",
            "Image",
            String::new(),
            evidence,
        );
        let json = self.dice.rows(15, |n, words| {
            format!("{{\"id\":{n},\"title\":\"{words}\"}},")
        });
        let poll = Evidence {
            action: None,
            link: None,
            initiator: Some(self.dice.below(4)),
        };
        self.exchange(
            "/api/notices",
            "application/json",
            "Fetch",
            format!("[{json}null]"),
            poll,
        );
        let line = ConsoleLine {
            text: self.dice.words(),
            url: url.clone(),
            line: Some(12),
            column: Some(5),
            cut_bytes: 0,
        };
        self.add(
            kind::Console {
                place: PLACE,
                level: Level::Log,
                evidence,
            }
            .sealing(&line),
        );
        let locator = Locator {
            role: "link".into(),
            name: self.dice.words(),
            css: "tr > th > a".into(),
            frames: vec![],
        };
        self.outcome(
            action,
            &url,
            vec![Element {
                locator,
                password: false,
            }],
        );

        let action = self.command(command::Snapshot::default().into());
        let node = |row| Node {
            depth: 2,
            role: "link".into(),
            name: self.dice.words(),
            element_ref: Some(Ref(row)),
            ..Node::default()
        };
        let nodes = serde_json::to_vec(&(1..=rows).map(node).collect::<Vec<_>>())
            .expect("nodes are plain data");
        let heading = PageHeading {
            url: url.clone(),
            title: "Orders".into(),
            document: action.to_string(),
            cut: false,
        };
        self.add(
            kind::Snapshot {
                place: PLACE,
                action,
                page_version: action.0,
                last_ref: rows,
            }
            .sealing(&heading)
            .holding(nodes),
        );
        self.outcome(action, &url, Vec::new());
        self.add(
            kind::Read {
                tool: "ogma_browser_network_delta".into(),
            }
            .sealing(&serde_json::json!({"since_entry_id": action.0})),
        );
    }

    fn command(&mut self, command: Command) -> ActionId {
        ActionId(
            self.add(
                kind::Command {
                    client: None,
                    tool: command.tool().into(),
                    parent: None,
                }
                .sealing(&command),
            ),
        )
    }

    fn outcome(&mut self, action: ActionId, url: &str, elements: Vec<Element>) {
        let page = PageState {
            tab_id: PLACE.tab,
            context_id: PLACE.context,
            url: url.into(),
            page_version: action.0,
        };
        let result = ActionResult {
            page: Some(page),
            elements,
            ..ActionResult::default()
        };
        self.add(
            kind::Outcome {
                action,
                code: None,
                place: Some(PLACE),
                role: None,
            }
            .sealing(&result),
        );
    }

    fn exchange(
        &mut self,
        path: &str,
        media_type: &str,
        resource_type: &str,
        body: String,
        evidence: Evidence,
    ) {
        let url = format!("{ORIGIN}{path}");
        let length = body.len();
        let sent = headers(&[
            ("Host", "shop.example"),
            ("Connection", "keep-alive"),
            (
                "User-Agent",
                "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) \
                 HeadlessChrome/156.0.0.0 Safari/537.36",
            ),
            ("Accept", "*/*"),
            ("Sec-Fetch-Site", "same-origin"),
            ("Sec-Fetch-Mode", "cors"),
            ("Referer", "https://shop.example/orders/"),
            ("Accept-Encoding", "gzip, deflate, br, zstd"),
            ("Accept-Language", "en-US,en;q=0.9"),
            (
                "Cookie",
                "csrftoken=Zk3vQ8mPw1LxT7bRa0YhNc5UeJ9sDg2F; \
                 sessionid=q4n8x2k7c1v9b5m3z6j0h8g2f4d7s1ap",
            ),
        ]);
        let answered = headers(&[
            ("Server", "nginx"),
            ("Date", "Mon, 04 Jan 2027 10:15:00 GMT"),
            ("Content-Type", media_type),
            ("Content-Length", &length.to_string()),
            ("ETag", &format!("\"{:x}\"", self.dice.below(u64::MAX))),
            ("Vary", "Cookie"),
            ("X-Content-Type-Options", "nosniff"),
        ]);
        self.traffic_bytes += length
            + sent
                .iter()
                .chain(&answered)
                .map(|line| line.name.len() + line.value.len() + 4)
                .sum::<usize>();

        let fetch = self.add(
            kind::Fetch {
                place: PLACE,
                method: "GET".into(),
                origin: ORIGIN.into(),
                resource_type: resource_type.into(),
                evidence,
            }
            .sealing(&Address(url.clone()))
            .at_path(path.into()),
        );
        let protocol = "HTTP/1.1".to_owned();
        let head = RequestHead {
            method: "GET".into(),
            url,
            protocol: protocol.clone(),
            headers: sent.clone(),
        };
        let exchange = ExchangeId(
            self.add(
                kind::Request {
                    source: Source::Browser,
                    context: Some(PLACE.context),
                    action: None,
                    method: "GET".into(),
                    origin: ORIGIN.into(),
                    decision: Decision::InScope,
                }
                .sealing(&head)
                .at_path(path.into()),
            ),
        );
        let (status, reason) = if length == 0 {
            (304, "Not Modified")
        } else {
            (200, "OK")
        };
        let head = ResponseHead {
            protocol,
            reason: reason.into(),
            headers: answered,
            sent_headers: sent,
            peer: Some("192.0.2.1:443".into()),
            tls: None,
        };
        self.add(
            kind::Response { exchange, status }
                .sealing(&head)
                .holding(body),
        );
        self.add(Kind::Finished {
            exchange,
            fault: None,
            request_bytes: 0,
            response_bytes: length as u64,
        });
        self.add(Kind::Joined {
            fetch,
            exchange,
            exact: true,
        });
    }
}

fn headers(lines: &[(&str, &str)]) -> Vec<Header> {
    lines
        .iter()
        .map(|(name, value)| Header::new(*name, *value))
        .collect()
}
